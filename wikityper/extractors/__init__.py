"""Extractors: each turns one aspect of an article into a vector."""
