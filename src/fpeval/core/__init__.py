"""What every stage shares: the tables, the options, the errors and a little plumbing."""
