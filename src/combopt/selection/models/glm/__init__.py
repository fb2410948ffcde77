"""Models fitted by Newton's method: generalised linear models and Cox regression."""
