"""The service: settings, routes, Celery and the command line."""
