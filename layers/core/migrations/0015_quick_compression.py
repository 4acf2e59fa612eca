from django.db import migrations

# The default, pglz, takes longer over a trace than finding its candidates does. A few builds of Postgres lack lz4.
COMPRESS = """
DO $$ BEGIN
    ALTER TABLE core_trace ALTER candidates SET COMPRESSION {};
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("core", "0014_imports")]

    operations = [migrations.RunSQL(COMPRESS.format("lz4"), COMPRESS.format("default"))]
