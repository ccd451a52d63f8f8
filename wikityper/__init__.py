"""Fine-grained entity types for every article of a Wikipedia."""
