"""Opening any model, and the formats of other libraries."""
