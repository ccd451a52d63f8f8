"""The stages of a run, in order: download, ingest, fit, extract, train, cascade and predict."""
