"""Benchmarks of truelabel.nn. They import without LightGBM or a table reader, for a bare GPU host."""
