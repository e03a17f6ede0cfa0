"""Files to tables of cells, with every value as it stands there."""
