"""The ways of looking for the best model, and of proving it."""
