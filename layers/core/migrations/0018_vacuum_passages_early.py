from django.db import migrations


class Migration(migrations.Migration):
    """Until their pages are vacuumed, passages cannot be read from `passage_signs` alone, which doubles a large user's
    recall. By default Postgres waits for the table to grow by a fifth.
    """

    dependencies = [
        ("core", "0017_memory_by_event"),
    ]

    operations = [
        migrations.RunSQL(
            "ALTER TABLE core_passage SET (autovacuum_vacuum_insert_scale_factor = 0.02)",
            "ALTER TABLE core_passage RESET (autovacuum_vacuum_insert_scale_factor)",
        ),
    ]
