"""Readers of labels. `read.formats` tells which one a path needs."""
