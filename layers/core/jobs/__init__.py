"""Background jobs: one at a time for each owner, in the order in which they came, in short slices."""
