"""What this machine's processor can do."""

import re
from pathlib import Path

import pytest

HAS_BFLOAT16 = bool(re.search(r"\bavx512_bf16\b", Path("/proc/cpuinfo").read_text()))

needs_bfloat16 = pytest.mark.skipif(
    not HAS_BFLOAT16, reason="this CPU has no bfloat16 instructions"
)
