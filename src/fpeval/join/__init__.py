"""Stage 2: tie predictions to the images and classes of a dataset, or refuse."""
