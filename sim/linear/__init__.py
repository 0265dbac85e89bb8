"""Small signals: where a machine rests, and its linear model about such a point."""
