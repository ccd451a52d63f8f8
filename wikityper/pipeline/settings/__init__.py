"""Every setting, its default, and the file in which a workspace saves it."""
