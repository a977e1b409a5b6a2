"""Trains, measures and exports the service's models."""

import app  # noqa: F401  (it must switch off ONNX Runtime's telemetry before that is imported)
