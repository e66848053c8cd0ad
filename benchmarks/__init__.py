"""Benchmarks against peers. Run each as ``python -m benchmarks.NAME DATA_FOLDER``."""
