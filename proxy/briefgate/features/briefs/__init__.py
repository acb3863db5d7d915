"""Which briefs apply to a path."""
