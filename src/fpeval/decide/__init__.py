"""Stage 5: choose a conf, hold a gate, and tell whether two runs differ."""
