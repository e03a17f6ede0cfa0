"""Columns that identify rows or give the label away."""
