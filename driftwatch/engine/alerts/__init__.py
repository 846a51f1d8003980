"""When a stream has shifted, does not fit its reference, or has changed in another way."""
