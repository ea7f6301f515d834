"""The application's account and the read-only one: their rules, creation and grants."""

import oracledb

from sleuth.errors import SleuthError, UsageError
from sleuth.oracle.connections import Account, column, execute, identifier
from sleuth.settings import Settings

ADMINISTRATORS = ("SYS", "SYSTEM", "ADMIN", "PDBADMIN")
PRIVILEGES = (
    "CREATE SESSION, CREATE TABLE, CREATE VIEW, CREATE SEQUENCE, CREATE PROCEDURE, "
    "CREATE TRIGGER, CREATE TYPE, CREATE PROPERTY GRAPH, CREATE JOB, CREATE MINING MODEL"
)

# Anything that the reader holds beyond what setup itself grants.
_EXTRA_RIGHTS = """
SELECT privilege FROM dba_sys_privs WHERE grantee = :reader AND privilege <> 'CREATE SESSION'
UNION SELECT granted_role FROM dba_role_privs WHERE grantee = :reader
UNION SELECT privilege FROM dba_schema_privs
  WHERE grantee = :reader AND privilege <> 'READ ANY TABLE'
UNION SELECT privilege || ' ON ' || table_name FROM dba_tab_privs
  WHERE grantee = :reader AND NOT (privilege = 'READ' AND table_name = 'TOOL_REGISTRY')
UNION SELECT 'objects of its own' FROM dba_objects WHERE owner = :reader"""


def reader_account(settings: Settings) -> Account | None:
    if not (settings.db_reader_user or settings.db_reader_password or settings.sql_schemas):
        return None
    if not (settings.db_reader_user and settings.db_reader_password):
        raise UsageError("The SQL tools need both DB_READER_USER and DB_READER_PASSWORD.")
    reader = Account(settings, "db_reader")
    others = (Account(settings, "db").user, Account(settings, "db_admin").user, *ADMINISTRATORS)
    if reader.user in (*others, *allowed_schemas(settings)):
        raise UsageError("DB_READER_USER must be an account of its own, such as SLEUTH_READER.")
    return reader


def allowed_schemas(settings: Settings) -> list[str]:
    schemas = [identifier(name, "Each of SLEUTH_SQL_SCHEMAS") for name in settings.sql_schemas]
    if Account(settings, "db").user in schemas:
        raise UsageError(
            "SLEUTH_SQL_SCHEMAS names DB_USER, whose tables hold every user's memory. "
            "Take it out; TOOL_REGISTRY is readable without it."
        )
    return schemas


def create_owner(admin: oracledb.Connection, owner: Account) -> None:
    _create_user(admin, owner)
    execute(admin, f'GRANT {PRIVILEGES} TO "{owner.user}"')
    if Account(owner.settings, "db_admin").user == "SYS":  # Only SYS may grant its own packages.
        execute(admin, f'GRANT EXECUTE ON SYS.DBMS_VECTOR TO "{owner.user}"')


def create_reader(admin: oracledb.Connection, reader: Account) -> None:
    """Leave it with READ on TOOL_REGISTRY and the allowed schemas, and nothing else.

    READ, unlike SELECT, does not allow locking.
    """
    schemas = allowed_schemas(reader.settings)
    for schema in schemas:
        _check_schema(admin, schema)
    if extra := column(admin, _EXTRA_RIGHTS, reader=reader.user):
        raise SleuthError(
            f"DB_READER_USER names an account that has other rights ({', '.join(extra[:5])}). "
            "Choose a new name, or revoke them."
        )
    _create_user(admin, reader, quota=False)
    name, owner = reader.user, Account(reader.settings, "db").user
    execute(admin, f'ALTER USER "{name}" READ ONLY')
    execute(admin, f'GRANT CREATE SESSION TO "{name}"')
    execute(admin, f'GRANT READ ON "{owner}".TOOL_REGISTRY TO "{name}"')
    granted = column(admin, "SELECT schema FROM dba_schema_privs WHERE grantee = :who", who=name)
    for schema in sorted(set(granted) - set(schemas)):
        execute(admin, f'REVOKE READ ANY TABLE ON SCHEMA "{schema}" FROM "{name}"')
    for schema in schemas:
        execute(admin, f'GRANT READ ANY TABLE ON SCHEMA "{schema}" TO "{name}"')


def password_clause(account: Account) -> str:
    """DDL takes no bind values, and Oracle has no escape for a double quote in a password."""
    if '"' in account.password or not account.password.isprintable():
        raise UsageError(
            f"{account.prefix.upper()}_PASSWORD cannot hold a double quote or control character."
        )
    return f'IDENTIFIED BY "{account.password}"'


def _create_user(admin: oracledb.Connection, account: Account, *, quota: bool = True) -> None:
    """An account that exists keeps its password and quota: it may be someone else's."""
    find = "SELECT default_tablespace FROM dba_users WHERE username = :who"
    if not column(admin, find, who=account.user):
        execute(admin, f'CREATE USER "{account.user}" {password_clause(account)}')
    quotas = "SELECT tablespace_name FROM dba_ts_quotas WHERE username = :who"
    (tablespace,) = column(admin, find, who=account.user)
    if quota and tablespace not in column(admin, quotas, who=account.user):
        execute(admin, f'ALTER USER "{account.user}" QUOTA UNLIMITED ON "{tablespace}"')


def _check_schema(admin: oracledb.Connection, schema: str) -> None:
    find = "SELECT oracle_maintained FROM dba_users WHERE username = :who"
    maintained = column(admin, find, who=schema)
    if not maintained:
        raise UsageError(f"SLEUTH_SQL_SCHEMAS names {schema}, which is not in this database.")
    memory = "SELECT 1 FROM dba_tables WHERE owner = :who AND table_name = 'FINDING_PASSAGES'"
    if maintained == ["Y"] or column(admin, memory, who=schema):
        raise UsageError(
            f"SLEUTH_SQL_SCHEMAS names {schema}, which belongs to Oracle or holds Sleuth's "
            "memory. Take it out."
        )
