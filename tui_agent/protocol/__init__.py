"""Frozen data that crosses between layers and threads. No logic lives here."""
