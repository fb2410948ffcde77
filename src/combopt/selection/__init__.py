"""Choosing the best regression model among subsets of terms."""
