"""What a table of scores means, and whether it was read rightly: for files and Python alike."""
