"""What the predict stage writes: the types, what changed, and how good they seem."""
