"""An end user's profile, timeline and graph. `dashboard.admin.users` has the views."""
