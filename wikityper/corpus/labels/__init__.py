"""Label files, the pages that they are for, and the split into training and validation."""
