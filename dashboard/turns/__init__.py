"""One turn, explained."""
