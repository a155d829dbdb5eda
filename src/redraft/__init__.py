"""Turn flagged chat replies into safe answers or helpful refusals."""
