"""Identifiers for results."""

import secrets
import time
import uuid


def new_id() -> str:
    """A version 7 UUID: these sort by time, which keeps the log's index compact."""
    milliseconds = time.time_ns() // 1_000_000
    bits = milliseconds << 80 | 7 << 76 | secrets.randbits(12) << 64 | 2 << 62
    return str(uuid.UUID(int=bits | secrets.randbits(62)))
