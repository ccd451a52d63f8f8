"""The stages of a run over a workspace, as plain functions."""
