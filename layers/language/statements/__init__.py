"""Lasting statements: `reader` finds what a turn claims, and `judge` tells how two statements relate."""
