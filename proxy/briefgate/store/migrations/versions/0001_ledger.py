"""Create the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "ledger",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("history", sa.Text, nullable=False),
        sa.Column("parent", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("strict", sa.Text, nullable=False),
        sa.Column("conversation", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("turn", sa.LargeBinary, nullable=False),
        sa.Column("mark", sa.Text, nullable=False),
        sa.Column("seal", sa.Text, nullable=False),
        sa.Column("outcome", sa.LargeBinary, nullable=False),
    )
    op.create_index("ledger_key", "ledger", ["key"])
    op.create_index("ledger_history", "ledger", ["history", "created"])
    op.create_index("ledger_created", "ledger", ["created"])
    op.create_table(
        "handles",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
    )
    op.create_index("handles_id", "handles", ["id"])
    op.create_index("handles_created", "handles", ["created"])
