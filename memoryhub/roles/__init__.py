"""The processes that make up a hub. `up` runs one of each, and each has a command for running it alone."""
