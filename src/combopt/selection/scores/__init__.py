"""How compiled code checks, scores and ranks models, whatever their family."""
