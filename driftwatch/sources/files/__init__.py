"""Files, known by their content. follower.py is the source, and the place to start."""
