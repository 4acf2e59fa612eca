"""One memory's page: what it says, how it came to be so, and changing it."""
