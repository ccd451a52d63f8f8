"""The fusion network, its training, decision rules and metrics."""
