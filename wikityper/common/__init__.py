"""Errors, files, hashes and progress: what every layer needs."""
