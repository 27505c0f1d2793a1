"""Builds the starter model from public data and from the text in ``written/``."""
