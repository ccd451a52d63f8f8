"""The model folder, and typing articles with it outside a run."""
