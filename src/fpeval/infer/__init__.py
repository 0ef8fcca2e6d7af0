"""Stage 1, for weights: run Ultralytics in cached, resumable shards."""
