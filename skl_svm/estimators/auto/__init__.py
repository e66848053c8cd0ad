"""Estimators that take a raw table, and choose everything else on held-out rows."""
