"""Compilation, threads and array types: what every layer stands on."""
