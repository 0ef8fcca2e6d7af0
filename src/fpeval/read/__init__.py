"""Stage 1: each format that users have is converted into the tables of `core.tables`."""
