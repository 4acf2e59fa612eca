"""Reading stored episodes again with today's extractor, and bringing their cards up to date."""
