"""Writes that are safe to repeat, in SQL that both stores accept."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Table
from sqlalchemy.exc import IntegrityError

T = TypeVar("T")

IN_LIST_LIMIT = 500
"""Oracle refuses IN lists of over 1,000 items."""


def insert_once(connection: Connection, table: Table, **values: Any) -> bool:
    """Insert the row unless its key exists. Says whether it was inserted."""
    try:
        connection.execute(table.insert().values(**values))
    except IntegrityError:
        key = (column == values[column.name] for column in table.primary_key)
        if connection.execute(table.select().where(*key)).first() is None:
            raise
        return False
    return True


def upsert(connection: Connection, table: Table, **values: Any) -> None:
    key = [column == values[column.name] for column in table.primary_key]
    changes = {name: value for name, value in values.items() if not table.c[name].primary_key}
    update = table.update().where(*key).values(**changes)
    if not connection.execute(update).rowcount and not insert_once(connection, table, **values):
        connection.execute(update)


def batches(items: Sequence[T], size: int = IN_LIST_LIMIT) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]
