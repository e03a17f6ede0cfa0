"""Read users' tables, and write results safely."""
