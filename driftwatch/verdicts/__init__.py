"""What reports mean to a reader. The page, the report and `replay` say only what is worked out here."""
