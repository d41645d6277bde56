"""The project's SQLite file."""
