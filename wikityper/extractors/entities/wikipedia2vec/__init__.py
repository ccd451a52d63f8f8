"""Training with the wikipedia2vec package, which `links` needs only when it has no vectors."""
