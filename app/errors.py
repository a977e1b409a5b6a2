"""Every error that brainslice raises on purpose.

A message names the cause and the remedy. A refusal's message never quotes its input.
"""

from typing import ClassVar


class BrainsliceError(Exception):
    """Commands print these without a traceback."""


class ModelError(BrainsliceError):
    """A model is missing, altered or unusable."""


class BrokenChain(BrainsliceError):
    """The log is not as it was written."""


class Refusal(BrainsliceError):
    """A request that gets no result. Over HTTP it is a problem response."""

    status: ClassVar[int] = 422
    code: ClassVar[str]
    record_id: str | None = None
    """Set once the log holds this refusal."""


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class UnknownModel(Refusal):
    status, code = 404, "unknown_model"


class UnknownPrediction(Refusal):
    status, code = 404, "unknown_prediction"


class NeedsDicom(Refusal):
    status, code = 406, "needs_dicom"


class UploadStalled(Refusal):
    status, code = 408, "upload_stalled"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class UnsupportedFormat(Refusal):
    status, code = 415, "unsupported_format"


class Unreadable(Refusal):
    code = "unreadable"


class NotBrainMR(Refusal):
    code = "not_brain_mr"


class UnsuitableSeries(Refusal):
    code = "unsuitable_series"


class SeveralStudies(Refusal):
    code = "several_studies"


class SeveralPatients(Refusal):
    code = "several_patients"


class InvalidRequest(Refusal):
    code = "invalid_request"


class Overloaded(Refusal):
    status, code = 503, "overloaded"


class LogUnavailable(Refusal):
    status, code = 503, "log_unavailable"
