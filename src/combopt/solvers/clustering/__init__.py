"""Clustering by least squares: k-means as the improvement step of a swap search."""
