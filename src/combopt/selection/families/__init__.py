"""The families: each is one class in one file, and `registry` finds it."""
