"""What a field's values mean: numbers, lists, classes, segments and times."""
