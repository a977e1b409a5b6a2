"""Runs the fault trials at full size against a real server, and prints their figures.

python -m benchmarks.faults [-k NAME]
"""

import os
import sys
from pathlib import Path

import pytest

TRIALS = Path(__file__).parents[1] / "tests" / "api" / "test_faults.py"

if __name__ == "__main__":
    os.environ["FULL_FAULT_TRIALS"] = "1"
    sys.exit(pytest.main([str(TRIALS), "--verbose", "--capture=no", *sys.argv[1:]]))
