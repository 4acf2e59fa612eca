"""Lasting statements: `reader` finds what a message claims, and `judge` tells how two statements relate."""
