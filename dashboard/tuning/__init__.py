"""The draft policy: editing it, asking whether it helps, fitting its weights and publishing it."""
