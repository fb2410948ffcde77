"""How long searches take to reach a target, and when to restart them."""
