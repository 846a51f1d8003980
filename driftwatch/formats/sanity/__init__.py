"""The sanity check of a stream, and the flag that mends each misreading."""
