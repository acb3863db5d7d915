"""Create the notes tables."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "note_files",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("workflow", sa.Text, primary_key=True),
        sa.Column("name", name, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "note_revisions",
        sa.Column("project", sa.Text, primary_key=True),
        sa.Column("workflow", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
