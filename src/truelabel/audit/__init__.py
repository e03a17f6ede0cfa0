"""From scores and labels to an `Audit`, and its report."""
