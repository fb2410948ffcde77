"""Inference after a selection: intervals, validation, stability and averaging over models."""
