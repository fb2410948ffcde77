"""The criteria: each kind is one class in one file, and `registry` finds it."""
