"""What the workspace knows for every user, and the attributes that it declares."""
