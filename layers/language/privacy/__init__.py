"""Finding credentials and personal data in English and Chinese text, in time linear in its length."""
