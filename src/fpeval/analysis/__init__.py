"""What lies behind the figures: causes, changes, rows, and what waits for a review."""
