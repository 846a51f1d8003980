"""What a field's values mean: numbers, lists, segments and times."""
