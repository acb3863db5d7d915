"""Value types, errors and text handling that every layer shares."""
