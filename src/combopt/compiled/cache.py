"""The disk cache of a kernel, with a file of its own for each signature.

Numba keeps one index for all of a function's signatures. Reading it imports the module of every
named tuple in it, and two processes that add to it at once can end up with each other's code.

A file is a line with the digest of the kernel's dependencies and a checksum, and then the code.
One that is stale, damaged or unreadable is a miss, and is written anew.
"""

import contextlib
import hashlib
import pickle
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from combopt.compiled.dependencies import dependencies_digest
from combopt.compiled.packed import PackedType


def _named_tuples(kinds: Iterable[Any]) -> Iterator[type]:
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple | PackedType):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple | PackedType):
            yield from _named_tuples(kind.members if isinstance(kind, PackedType) else kind)


class SignatureCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._format = CompileResultCacheImpl(function)

    @property
    def cache_path(self) -> str:
        return str(self._format.locator.get_cache_path())

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            header, _, code = self._path(signature, context.codegen()).read_bytes().partition(b"\n")
        except OSError:
            return None
        if header != self._header(signature, code):
            return None
        return self._format.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A user's own class may not be importable in the process that would load it.
        classes = _named_tuples(getattr(signature, "args", signature))
        ours = all(kind.__module__.startswith("combopt.") for kind in classes)
        if not (ours and self._format.check_cachable(compiled)):
            return
        code = dumps(self._format.reduce(compiled))
        path = self._path(signature, compiled.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        with contextlib.suppress(OSError):  # a full disk costs only the next compilation
            try:
                self._format.locator.ensure_cache_path()
                draft.write_bytes(self._header(signature, code) + b"\n" + code)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        # The name of Numba's own file holds the line number, which any edit above would change.
        python = self._format.filename_base.rpartition(".")[2]
        target = (signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        variant = hashlib.sha256(repr(target).encode()).hexdigest()[:16]
        module = self._function.__module__.rpartition(".")[2]
        return Path(self.cache_path, f"{module}.{self._function.__name__}.{python}.{variant}.nbc")

    def _header(self, signature: Any, code: bytes) -> bytes:
        classes = _named_tuples(getattr(signature, "args", signature))
        digest = dependencies_digest(self._function, classes)
        return f"{numba.__version__} {digest} {zlib.crc32(code)}".encode()
