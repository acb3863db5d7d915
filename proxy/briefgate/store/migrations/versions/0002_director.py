"""Create the director tables."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create(
        "workflow_documents",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("file_digest", sa.Text, nullable=False),
    )
    _create(
        "workflow_versions",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )
    _create(
        "workflow_captures",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )
    _create(
        "workflow_events",
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("private_to", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )


def _create(name: str, *columns: sa.schema.SchemaItem) -> None:
    project = sa.Column("project", sa.Text, primary_key=True)
    op.create_table(name, project, sa.Column("workflow", sa.Text, primary_key=True), *columns)
