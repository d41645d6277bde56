"""The one error that reaches the user as a message instead of a traceback."""


class UserError(Exception):
    """Something that the user can mend. The text names the cause and, where it can, the fix."""
