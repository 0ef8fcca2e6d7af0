"""Stage 3: match detections to labels, once for every conf."""
