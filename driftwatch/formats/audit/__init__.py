"""The labels of an audit: how each was drawn, and the spreadsheet in which they are filled in."""
