"""The console's home page: the memory's health in figures, and what needs attention."""
