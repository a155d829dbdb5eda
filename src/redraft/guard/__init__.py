"""Four decisions round a live model: admission, routing, evidence and release."""
