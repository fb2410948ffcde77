"""The disk cache of a kernel, with a file of its own for each signature.

Numba keeps one index for all of a function's signatures. Reading it imports the module of every
named tuple in it, and two processes that add to it at once can end up with each other's code.
"""

import contextlib
import hashlib
from collections.abc import Iterable
from typing import Any

from numba import types
from numba.core.caching import FunctionCache, IndexDataCacheFile

from combopt.compiled.packed import PackedType


def _only_our_classes(kinds: Iterable[Any]) -> bool:
    """Whether no named tuple comes from outside the package, where we would not notice edits."""
    return all(
        getattr(kind, "instance_class", SignatureCache).__module__.startswith("combopt.")
        and _only_our_classes(kind if isinstance(kind, types.BaseTuple) else kind.members)
        for kind in kinds
        if isinstance(kind, types.BaseTuple | PackedType)
    )


class SignatureCache(FunctionCache):  # type: ignore[misc]
    def _open(self, signature: Any, codegen: Any) -> bool:
        name = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        self._cache_file = IndexDataCacheFile(
            cache_path=self._cache_path,
            filename_base=f"{self._impl.filename_base}.{name}",
            source_stamp=self._impl.locator.get_source_stamp(),
        )
        return _only_our_classes(getattr(signature, "args", signature))

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._open(signature, context.codegen()):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._open(signature, compiled.codegen):
            with contextlib.suppress(OSError):  # a full disk costs only the next compilation
                super().save_overload(signature, compiled)
