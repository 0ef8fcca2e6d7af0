"""Stage 4: counts, rates, curves and intervals at every threshold."""
