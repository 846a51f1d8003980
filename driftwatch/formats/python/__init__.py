"""What `Monitor` is given, which is arrays and data frames and not bytes."""
