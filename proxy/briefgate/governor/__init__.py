"""A project's rules, applied to one conversation. It knows no HTTP, dialect or database."""
