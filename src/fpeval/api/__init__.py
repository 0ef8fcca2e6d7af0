"""The public functions, which run the stages in order, and the results they return."""
