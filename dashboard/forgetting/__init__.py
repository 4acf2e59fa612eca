"""What the sweep will take, what it has taken, and what another policy would do."""
