"""Reading the files that people bring, without a database or Django. `detection.open_file` is the way in."""
