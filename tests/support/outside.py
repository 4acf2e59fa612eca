"""The test run's own Postgres plays an outside one."""

import uuid
from urllib.parse import quote

import psycopg
import pytest
from django.db import connection


class Outside:
    def __init__(self):
        self.name = f"tenant_{uuid.uuid4().hex}"
        self.host = connection.settings_dict["HOST"]
        self.url = f"postgres://{self.name}:a%20password@{quote(self.host, safe='')}:5432/{self.name}"

    def administer(self, statement, *, database=None):
        parameters = {"host": self.host, "port": 5432, "user": connection.settings_dict["USER"]}
        with psycopg.connect(**parameters, dbname=database or self.name, autocommit=True) as session:
            cursor = session.execute(statement)
            return cursor.fetchall() if cursor.description else None


@pytest.fixture
def outside(django_db_setup):
    outside = Outside()
    outside.administer(f"CREATE ROLE {outside.name} LOGIN", database="postgres")
    outside.administer(f"CREATE DATABASE {outside.name} OWNER {outside.name}", database="postgres")
    return outside
