"""Write results safely."""
