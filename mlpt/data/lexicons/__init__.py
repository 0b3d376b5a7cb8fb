"""What translates what, as a run learns it from its prepared data before it trains."""
