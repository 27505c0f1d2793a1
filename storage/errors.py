"""The error that users are shown."""


class WatershedError(Exception):
    """A problem that its user can fix. The message gives cause and remedy, never a post's text."""
