"""What ships: `Thresholds`, its steps, cameras and `Monitor`. It imports no torch."""
