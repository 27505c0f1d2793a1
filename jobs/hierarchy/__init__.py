"""``watershed hierarchy``: from a file to a plan, a search, a report and a model."""
