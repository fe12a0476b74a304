"""The errors that hil raises on purpose."""


class HilError(Exception):
    """Base of every error that carries a message for the user rather than a traceback."""


class InputError(HilError):
    """A file, option or adapter cannot be used. The message names the source, the key and the remedy."""
