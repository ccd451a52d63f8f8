"""The `graph` and `links` aspects: look-ups in tables of entity vectors, trained or published."""
