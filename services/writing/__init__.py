"""The way in: the jobs that turn messages and runs into memories, and keep those in order."""
