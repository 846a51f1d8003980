"""The labelled rows that a stream is compared with."""
