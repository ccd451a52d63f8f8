"""The network that labels train: a path from each aspect, and a mixer that weighs the paths."""
