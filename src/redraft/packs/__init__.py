"""Prompt packs: their format, rendering and store."""
