"""Readers of labels. `layout` tells which one a path needs."""
