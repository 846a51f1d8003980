"""Making a reference from a log of predictions and their late labels."""
