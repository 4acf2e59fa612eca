"""Golden questions in and out as CSV and JSON Lines."""
