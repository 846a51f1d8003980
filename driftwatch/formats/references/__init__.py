"""A reference, from its files to its rows. Every row must be good."""
