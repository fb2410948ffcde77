"""What every long job shares: its budget, its workers and its checkpoint."""
