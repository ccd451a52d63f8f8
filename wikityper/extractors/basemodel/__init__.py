"""The base model, which ships with the package and knows every ENE type."""
