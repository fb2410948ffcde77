"""The ways of scoring a subset of terms."""
