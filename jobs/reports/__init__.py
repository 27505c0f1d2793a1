"""Self-contained HTML reports. None holds a post's text or a person's id."""
