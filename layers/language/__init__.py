"""Reading English and Chinese text, and the models that do so. Free of Django."""
