"""Semantic memory: cards of lasting knowledge, the entities that they are about, and how they change."""
