"""Time and memory on large generated data, beside cleanlab: ``python -m benchmarks.scale``."""
