"""Late labels: joining them to records, scoring by them, and learning from them."""
