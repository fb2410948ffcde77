"""Ready solvers for tours, clustering and colouring, and what they share."""
