"""From rejected records back to a table that a person can label."""
