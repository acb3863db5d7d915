from alembic import context

# `Store.migrate` holds the lock and the transaction.
context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
