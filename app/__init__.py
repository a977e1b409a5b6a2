"""The brainslice service."""

import os

__version__ = "0.3.0"

# Otherwise ONNX Runtime keeps a device ID and reports to its maker. It reads this on import, and
# its own switch comes too late for the first report.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
