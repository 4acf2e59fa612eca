"""Acting on what a user asks of their memory: to forget something, to keep it off the record, or to take it back."""
