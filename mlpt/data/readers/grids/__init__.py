"""Tables of rows and columns: CSV, TSV and xlsx."""
