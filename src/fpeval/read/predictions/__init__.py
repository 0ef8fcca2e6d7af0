"""Readers of predictions. `layout` tells which one a path needs."""
