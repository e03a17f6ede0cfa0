"""Columns to the matrices that the models learn from."""
