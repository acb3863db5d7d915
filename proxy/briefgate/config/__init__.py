"""Settings, and the data in rules/."""
