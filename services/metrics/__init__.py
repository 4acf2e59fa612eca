"""Usage figures: triggers note events, `counting` adds them to the rollups, and `rollups` reads those."""
