"""The default method: a few searches that take turns, and share the best point."""
