"""Procedural memory: agents' finished runs, and the skills that are learned from them or written by people."""
