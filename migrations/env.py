"""Run by Alembic, inside the transaction that the store has opened: an upgrade is whole or not at all."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True, render_as_batch=True)
context.run_migrations()
