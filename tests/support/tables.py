from contextlib import contextmanager

from django.db import connection, models, transaction

from layers.core.models import EndUser


def tables_holding(word):
    """The tables of every schema in which some row has this text, in any case."""
    with connection.cursor() as sql:
        sql.execute(
            "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'"
        )
        asked = [
            f"SELECT '{table}' WHERE EXISTS (SELECT FROM {table} t WHERE t::text ILIKE %(word)s)" for (table,) in sql
        ]
        sql.execute(" UNION ALL ".join(asked), {"word": f"%{word}%"})
        return sorted(table for (table,) in sql)


def goes_with_a_user(model, seen=()):
    owners = [
        field.related_model
        for field in model._meta.concrete_fields
        if field.is_relation and field.remote_field.on_delete is models.CASCADE and field.related_model not in seen
    ]
    return model is EndUser or any(goes_with_a_user(owner, (*seen, model)) for owner in owners)


@contextmanager
def undone():
    """So that one call's deletion or revocation does not decide the next one's answer."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
