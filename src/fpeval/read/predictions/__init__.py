"""Readers of predictions. `read.formats` tells which one a path needs."""
