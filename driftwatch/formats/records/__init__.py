"""A chunk's records, whose fields are had by name whether they came as JSON or as a table."""
