"""Every format, read as one kind of table: a row for each example and a column for each language."""
