"""Teaches the base model: `python -m teaching POOL`."""
