"""What every stage shares: the tables, the settings, the errors and a little plumbing."""
