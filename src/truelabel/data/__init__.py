"""Users' rows: reading, parsing and writing them, and working through them in parts."""
