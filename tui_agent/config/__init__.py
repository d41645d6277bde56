"""Flags, settings, credentials and trust."""
