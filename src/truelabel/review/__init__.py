"""Checked rows: which to ask for, whose they are, and what they tell about the rest."""
