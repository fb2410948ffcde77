"""Colouring a graph with the fewest colours, or with the fewest conflicts."""
