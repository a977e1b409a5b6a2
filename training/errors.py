"""Errors that the training commands print without a traceback."""

from app.errors import BrainsliceError


class DataError(BrainsliceError):
    """The data cannot be used as it stands."""


class ExportError(BrainsliceError):
    """The exported graph is not the network that was trained."""
