"""The shares of one window, and their interval, without labels."""
