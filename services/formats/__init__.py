"""Reading the files that people bring. No database and no Django."""
