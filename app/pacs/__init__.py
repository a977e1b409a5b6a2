"""Results as DICOM objects, and the bridge that files them in a PACS."""

MANUFACTURER = "brainslice"
"""Also how the bridge knows its own results when they come back."""
