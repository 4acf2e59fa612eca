"""What the workspace knows for every user, and the attributes that it declares. Importing it registers the pages."""

from dashboard.knowledge import attributes, views  # noqa: F401
