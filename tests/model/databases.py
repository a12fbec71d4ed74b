"""Three databases that load a frame and run a query."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import pytest

TYPES = {pl.Float64: "double precision", pl.Int64: "bigint", pl.Boolean: "boolean", pl.Date: "date"}


@contextmanager
def connect(dialect):
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as connection:
            yield connection
    elif dialect == "duckdb":
        with pytest.importorskip("duckdb").connect() as connection:
            yield connection
    else:
        psycopg = pytest.importorskip("psycopg")
        with postgres() as folder:
            options = {"host": folder, "user": "covey", "dbname": "postgres", "autocommit": True}
            with psycopg.connect(**options, cursor_factory=psycopg.RawCursor) as connection:
                yield connection


@contextmanager
def postgres():
    """A server of the test's own, which listens only on a socket in its folder."""
    places = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if os.name != "posix" or not (initdb := shutil.which("initdb", path=os.pathsep.join(places))):
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "covey", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-o", f"-k {folder} -c listen_addresses='' -c fsync=off")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_query(connection, name, frame, query):
    is_sqlite = isinstance(connection, sqlite3.Connection)
    frame = frame.cast({pl.Date: pl.String}) if is_sqlite else frame
    columns = [f"{quoted(n)} {TYPES.get(type(kind), 'text')}" for n, kind in frame.schema.items()]
    connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
    connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(columns)})")
    for block in frame.iter_slices(200):
        numbers = iter(range(1, block.height * block.width + 1))
        mark = "?" if is_sqlite else "$"
        rows = [",".join(f"{mark}{next(numbers)}" for _ in columns) for _ in range(block.height)]
        values = [value for row in block.iter_rows() for value in row]
        connection.execute(f"INSERT INTO {quoted(name)} VALUES ({'),('.join(rows)})", values)
    cursor = connection.execute(query)
    names = [column[0] for column in cursor.description]
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)
