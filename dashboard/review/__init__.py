"""The review inbox. It knows an item's kind only through `kinds.KINDS`.

To add a kind, subclass `kinds.ReviewKind` and decorate it with `kinds.register`. A new module also goes in
`dashboard.admin.PAGES`.
"""
