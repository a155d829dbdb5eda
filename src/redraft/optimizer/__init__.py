"""The search for better prompts, and the pack that comes of it."""
