"""The network trained on labels: a path from each aspect, and a mixer that weighs the paths."""
