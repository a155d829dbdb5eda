"""Measuring a pack on flagged turns, by the auditor."""
