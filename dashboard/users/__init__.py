"""Finding an end user, and their profile, timeline and graph."""
