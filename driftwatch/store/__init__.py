"""The daemon's state on disk. state_file.py is the place to start."""
