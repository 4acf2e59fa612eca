"""Golden questions, and how recall does on them from week to week."""
