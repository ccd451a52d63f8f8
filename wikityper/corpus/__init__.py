"""Articles, labels and taxonomies, and the readers of the files they come in."""
