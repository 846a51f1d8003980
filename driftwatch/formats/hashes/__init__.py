"""Hashes of records, by which a followed file is known as a copy of another."""
