"""What a selection returns, and what can be done with it."""
