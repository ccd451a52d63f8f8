"""What a workspace gives the adapter, which fits the base model to its types and its wikis."""
