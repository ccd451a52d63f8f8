"""Reading users' files: compression, archives, lines and tables."""
