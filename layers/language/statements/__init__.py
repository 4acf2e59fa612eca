"""Lasting statements: finding them in a turn (`gate`), and reading what each one claims (`parsing`)."""
