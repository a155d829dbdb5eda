"""Serving a pack: screen, route, render, generate, and check again."""

from redraft.rewriter.pipeline import Rewriter
from redraft.rewriter.release import Outcome

__all__ = ["Outcome", "Rewriter"]
