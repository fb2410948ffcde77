"""Branch and bound: its schedule, its distribution over workers and its checkpoint."""
