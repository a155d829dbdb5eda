"""The Decision Trace: what the guard decided about each request, and why."""
