"""A job's checkpoint: whether it is this job's, and when to write it."""

import contextlib
import os
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from combopt.formats.output import PathName, discard_drafts, replacing, writable_path
from combopt.runtime.archive import Archive, Arrays, NewerFormat, read_archive, write_archive
from combopt.runtime.budget import Budget
from combopt.runtime.release import release
from combopt.runtime.seeds import resolve_seed

Contents = Callable[[], tuple[dict[str, Any], Arrays]]

# Between writes pass a tenth of the time so far, up to this many seconds ...
_LONGEST_INTERVAL = 10.0
# ... but at least this many times as long as the last write took.
_WORK_PER_WRITE = 25


class CheckpointError(ValueError):
    """The file cannot be resumed, and has been left as it was."""


class Checkpoint:
    """The file at `path`, for a job of the function named `kind`.

    `seed` is what `rng` gave. If `rng` is `None`, the file's seed takes its place. `saved` is
    what the file held at the start, if it existed. Its header has the `seed`, the `identity` of the
    job, the `release` that wrote it, the `seconds` so far, and whatever else the job put there.

    A job calls `claim`, takes what it needs from `saved`, and then calls `keep`.
    """

    def __init__(self, path: PathName, kind: str, rng: Any, seed: int) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a file's path, not {path!r}")
        self._name, self._file = os.fspath(path), writable_path(path)
        self.saved = self._read() if self._file.exists() else None
        self._header: dict[str, Any] = {"kind": kind, "release": release()}
        self._is_written, self._has_failed = self.saved is not None, False
        self._began = self._next_time = time.monotonic()
        self.seed = seed
        self.is_from_this_release = True
        if self.saved is not None:
            with self.reading():
                header = self.saved.header
                if header["kind"] != kind:
                    self.refuse(f"was written by {header['kind']}, not {kind}")
                if rng is not None and header["seed"] != self.seed:
                    self.refuse(f"is of a run with the seed {header['seed']}, not {self.seed}")
                self.seed = resolve_seed(int(header["seed"]))
                self.is_from_this_release = header["release"] == release()

    def _read(self) -> Archive:
        try:
            return read_archive(self._file)
        except NewerFormat as error:
            raise CheckpointError(f"checkpoint {self._name!r} {error}; upgrade combopt") from None
        except ValueError as error:
            self.refuse(f"is damaged, or is not a checkpoint ({error})")

    def refuse(self, why: str) -> NoReturn:
        raise CheckpointError(
            f"checkpoint {self._name!r} {why}. It has been left as it was; "
            "to start afresh, give another name or delete it"
        ) from None

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Within this `with`, a missing or misshapen entry of `saved` means damage."""
        try:
            yield
        except CheckpointError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            self.refuse(f"is damaged ({type(error).__name__}: {error})")

    def claim(self, identity: dict[str, str | None]) -> None:
        """Name the arguments that define the job, and refuse a file saved with others.

        An argument that is `None` is left out, so that a later release can add arguments.
        """
        ours = {name: text for name, text in identity.items() if text is not None}
        self._header |= {"seed": self.seed, "identity": ours}
        if self.saved is not None:
            with self.reading():
                theirs = self.saved.header["identity"]
                for name in ours | theirs:
                    if (old := theirs.get(name)) != (new := ours.get(name)):
                        self.refuse(f"is of another problem: its {name} is {old}, not {new}")
        discard_drafts(self._file)

    def set_aside(self, consequence: str) -> None:
        """Keep a copy of a file that this job can continue only in part, and say so."""
        assert self.saved is not None
        writer = self.saved.header["release"]
        copy, count = self._file.with_name(f"{self._file.name}.old"), 1
        while copy.exists() and copy.read_bytes() != self._file.read_bytes():
            count += 1
            copy = self._file.with_name(f"{self._file.name}.old{count}")
        with self._file.open("rb") as source, replacing(copy) as stream:
            shutil.copymode(self._file, stream.name)
            shutil.copyfileobj(source, stream)
        cause = "with other limits" if self.is_from_this_release else f"by combopt {writer!r}"
        warnings.warn(
            f"checkpoint {self._name!r} was written {cause}. {consequence} "
            f"The file as it was is kept as {copy.name!r}.",
            stacklevel=2,
        )

    def keep(self, contents: Contents, budget: Budget) -> None:
        """From now on, `save` writes the header entries and the arrays that `contents` returns."""
        self._contents, self._budget = contents, budget
        if self.saved is None:  # a path that cannot be written fails before any work is done
            self.save()
        else:
            with self.reading():
                budget.earlier_seconds = float(self.saved.header["seconds"])

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_time

    def save(self) -> bool:
        """Write the file, and say if that worked.

        Only a failure to create the file is an error. Later ones must not end a long run.
        """
        before = time.monotonic()
        try:
            entries, arrays = self._contents()
            entries["seconds"] = self._budget.seconds
            write_archive(self._file, self._header | entries, arrays)
            self._is_written, self._has_failed = True, False
        except OSError as error:
            problem = f"cannot write checkpoint {self._name!r}: {error.strerror or error}"
            if not self._is_written:
                raise type(error)(problem) from None
            if not self._has_failed:
                warnings.warn(f"{problem}. The last one stands, and work goes on.", stacklevel=2)
            self._has_failed = True
        now = time.monotonic()
        interval = min((now - self._began) / 10, _LONGEST_INTERVAL)
        self._next_time = now + max(interval, _WORK_PER_WRITE * (now - before))
        return not self._has_failed
