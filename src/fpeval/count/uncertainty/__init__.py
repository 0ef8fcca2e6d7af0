"""Bounds, design effects and the bootstrap."""
