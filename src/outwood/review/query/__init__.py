"""SQL over the events and the findings."""
