"""The review inbox. It knows an item's kind only through `kinds.KINDS`."""
