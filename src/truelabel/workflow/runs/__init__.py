"""What a run writes to its folder, and what later commands read back."""
