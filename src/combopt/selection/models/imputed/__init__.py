"""One model for several completed tables, by its mean score."""
