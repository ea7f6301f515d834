"""A pytest plugin: fails a test in which src/ ran a statement that Oracle would treat differently.

SQLite accepts all of these, so without it they would first show in a deployment.
"""

import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.oracle import oracledb
from sqlalchemy.sql import elements, functions, operators, visitors

import sleuth

SOURCE = str(Path(sleuth.__file__).parent)
LIBRARY = str(Path(sa.__file__).parent)
DIALECT = oracledb.dialect()
FUNCTIONS = {
    "abs", "avg", "cast", "ceil", "char_length", "coalesce", "contains", "count", "dense_rank",
    "floor", "instr", "length", "lower", "max", "min", "mod", "nullif", "rank", "replace", "round",
    "row_number", "score", "substr", "sum", "trim", "upper",
}  # fmt: skip
ALLOWED_ON_CLOB = {
    operators.is_, operators.is_not, operators.like_op, operators.not_like_op,
    operators.contains_op, operators.startswith_op, operators.endswith_op, operators.concat_op,
}  # fmt: skip
AGGREGATES = {"avg", "count", "max", "min", "sum"}

_compiled = {}


@pytest.fixture(autouse=True)
def oracle_traps():
    # Collected rather than raised, since the code under test may catch what a statement raises.
    with watching(SOURCE) as found:
        yield
    if found:
        pytest.fail("This would go wrong on Oracle:\n" + "\n".join(sorted(found)), pytrace=False)


@contextmanager
def watching(folder):
    """Collects the traps in statements that code in that folder executes."""
    found = set()
    _watchers.append((folder, found))
    if not sa.event.contains(sa.Engine, "before_execute", _check):
        sa.event.listen(sa.Engine, "before_execute", _check)  # Removing it would race with threads.
    try:
        yield found
    finally:
        _watchers.pop()


_watchers = []


def _check(connection, statement, many, one, options):
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith((LIBRARY, "<")):
        frame = frame.f_back
    path = frame.f_code.co_filename
    for folder, found in _watchers:
        if path.startswith(folder):
            place = f"{Path(path).name}:{frame.f_lineno}"
            found.update(f"{place}: {trap}" for trap in traps(statement, many or [one]))


def traps(statement, rows=({},)):
    """What is wrong with running the statement on Oracle, with each of those sets of values."""
    if not isinstance(statement, sa.ClauseElement) or isinstance(statement, sa.TextClause):
        return []
    key, columns = statement._generate_cache_key(), sorted(rows[0])
    slot = key and (key.key, *columns)
    if slot is None or slot not in _compiled:
        try:
            compiled = statement.compile(dialect=DIALECT, column_keys=columns, cache_key=key)
        except (sa.exc.CompileError, AttributeError) as error:
            return [f"does not compile for Oracle ({error})"]
        entry = compiled, list(_structure_traps(statement)), _unequal_binds(statement)
        if slot is not None:
            _compiled[slot] = entry
    compiled, found, unequal = entry if slot is None else _compiled[slot]
    for row in rows:
        values = compiled.construct_params(
            row, extracted_parameters=key and key.bindparams, escape_names=False
        )
        for bind, name in compiled.bind_names.items():
            found = found + list(_value_traps(bind, name, values[name], bind.key in unequal))
    return found


def _value_traps(bind, name, value, compared_unequal):
    if bind.expanding and len(value) > 1000:
        yield "an IN list of over 1,000 items"
    kind = bind.type
    if isinstance(kind, sa.TypeDecorator) and not bind.expanding:
        value = kind.process_bind_param(value, DIALECT)
    kind = _plain(kind)
    if isinstance(kind, sa.DateTime) and not isinstance(kind, sa.TIMESTAMP):
        yield f"{name} is bound as a DATE, which drops fractions of a second"
    if isinstance(value, float) and (value != value or abs(value) == float("inf")):
        yield f"{name} is not a finite number"
    if value == "" and (bind._is_crud or compared_unequal):
        yield f"{name} is '', which is NULL"
    length = getattr(kind, "length", None)
    if bind._is_crud and isinstance(value, str) and length and len(value) > length:
        yield f"{name} is longer than its {length} characters"


def _unequal_binds(statement):
    """`x = ''` finds nothing on either store, but `x != ''` finds nothing only on Oracle."""
    return {
        node.right.key
        for node in visitors.iterate(statement)
        if isinstance(node, sa.BinaryExpression)
        and node.operator is operators.ne
        and isinstance(node.right, sa.BindParameter)
    }


def _structure_traps(statement):
    for node in visitors.iterate(statement):
        if isinstance(node, sa.BinaryExpression):
            if node.operator not in ALLOWED_ON_CLOB and _has_clob([node.left, node.right]):
                yield "a CLOB is compared"
        elif isinstance(node, functions.Function):
            name = node.name.lower()
            if name not in FUNCTIONS or (name in AGGREGATES and len(node.clauses) > 1):
                yield f"{name}() with these arguments is not known to work on Oracle"
            elif name in AGGREGATES and _has_clob(node.clauses):
                yield "a CLOB is aggregated"
        elif isinstance(node, sa.CompoundSelect):
            if node.keyword.value != "UNION ALL" and _has_clob(node.selected_columns):
                yield "a CLOB is compared by a set operator"
        elif isinstance(node, sa.Select):
            yield from _select_traps(node)


def _select_traps(select):
    if _has_clob([*select._order_by_clauses, *select._group_by_clauses]):
        yield "rows are sorted or grouped by a CLOB"
    if select._distinct and _has_clob(select.selected_columns):
        yield "DISTINCT over a CLOB"
    if select._for_update_arg is not None and select._has_row_limiting_clause:
        yield "FOR UPDATE with a row limit"
    selected = [_bare(column) for column in select.selected_columns]
    aggregated = any(getattr(column, "name", "") in AGGREGATES and isinstance(
        column, functions.Function) for column in selected)  # fmt: skip
    grouped = [_bare(column) for column in select._group_by_clauses]
    if grouped or aggregated:
        for column in selected:
            if isinstance(column, sa.Column) and not any(map(column.compare, grouped)):
                yield f"{column.name} is neither grouped nor aggregated"


def _has_clob(expressions):
    return any(isinstance(_plain(_bare(item).type), sa.Text) for item in expressions)


def _bare(expression):
    wrappers = (sa.UnaryExpression, sa.Label, sa.Grouping, elements._label_reference)
    while isinstance(expression, wrappers) and not isinstance(expression, sa.ScalarSelect):
        inner = expression.element
        if not isinstance(inner, sa.ColumnElement) or isinstance(expression, sa.Exists):
            break
        expression = inner
    return expression


def _plain(kind):
    return kind.impl_instance if isinstance(kind, sa.TypeDecorator) else kind
