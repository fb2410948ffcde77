"""Showing results and progress to people."""
