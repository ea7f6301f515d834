"""Alembic runs this file for each command that `sleuth.migrations` gives it."""

from alembic import context

if context.is_offline_mode():
    context.configure(dialect_name="oracle", literal_binds=True)
    # A script has nothing to bind RETURNING ... INTO to.
    context.get_context().dialect.insert_returning = False
else:
    context.configure(connection=context.config.attributes["connection"])

with context.begin_transaction():
    context.run_migrations()
