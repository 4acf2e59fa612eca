"""The examples from which the judge and the reader learn, and the command that trains them. See docs/training.md."""
