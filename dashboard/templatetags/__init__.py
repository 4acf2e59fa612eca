"""The console's template library."""
