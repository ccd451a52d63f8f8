"""Prefect flows over the pipeline's stages."""
