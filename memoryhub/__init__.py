"""The service: settings, routes, Celery and the command line."""

import gc

# Python's default collects after 700 new objects, which costs a fifth of a start and puts pauses into recalls.
gc.set_threshold(50_000, 20, 100)
