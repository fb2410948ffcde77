"""How this package uses Numba: its decorators, its cache policy and a vector type."""

from combopt.compiled.jit import generic, implements, inline, kernel, routine

__all__ = ["generic", "implements", "inline", "kernel", "routine"]
