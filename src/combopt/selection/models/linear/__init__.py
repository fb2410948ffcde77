"""Least squares: exact fits, incremental fits and the branch and bound over them."""
