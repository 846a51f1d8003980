"""A record's scores, however they are written, as one probability for each class."""
