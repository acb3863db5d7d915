"""Alembic revisions, numbered in order. A released revision is never edited."""
