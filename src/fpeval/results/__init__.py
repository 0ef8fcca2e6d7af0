"""The typed results that presenters read."""
