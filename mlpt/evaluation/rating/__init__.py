"""People's judgement of translations: a spreadsheet goes out to them, and comes back into the report."""
