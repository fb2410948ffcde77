"""What every search shares: spaces, objectives, limits, the driver and results."""
