"""The sets that can be searched, one to a module."""
