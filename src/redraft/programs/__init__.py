"""The programs that the search edits: their definitions, and their DSPy modules."""
