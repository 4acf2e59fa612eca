"""What runs a hub on one machine: the private Postgres and the child processes of `up`."""
