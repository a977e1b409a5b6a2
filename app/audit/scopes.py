"""What an API key may do. Apart from `keys`, so that `--help` imports no database library."""

from enum import StrEnum


class Scope(StrEnum):
    CLASSIFY = "classify"
    READ = "read"
    REVIEW = "review"
