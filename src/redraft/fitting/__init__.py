"""Fitting judges and routers to labels, and measuring them against labels."""
