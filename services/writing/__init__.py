"""The up pipeline: from messages to memories."""
