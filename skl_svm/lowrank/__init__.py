"""A kernel of low rank that stands in for a given one, as explicit features."""
