"""The public ways to run a search: `minimize`, `maximize` and `Search`."""
