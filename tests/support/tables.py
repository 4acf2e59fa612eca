from django.db import connection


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
