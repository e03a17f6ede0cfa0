"""From scores and labels to an `Audit`."""
