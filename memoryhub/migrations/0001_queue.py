from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from pgmq.install import get_embedded_install_sql


def install_pgmq(apps: object, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Install PGMQ as plain SQL, which needs neither an extension on the server nor a superuser."""
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta') IS NULL")
        if cursor.fetchone()[0]:
            cursor.execute(get_embedded_install_sql())


class Migration(migrations.Migration):
    initial = True

    # Going back leaves the schema, which may have been there first and may hold other programs' queues.
    operations = [migrations.RunPython(install_pgmq, migrations.RunPython.noop)]
