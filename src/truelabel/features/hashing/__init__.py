"""Hashes of rows: one that finds copies within a fit, and one that finds a row again in later data."""
