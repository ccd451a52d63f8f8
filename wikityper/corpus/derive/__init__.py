"""Rules that turn Wikidata classes and templates into hints at a type."""
