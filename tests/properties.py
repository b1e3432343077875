"""Property tests of parsers: seeded and brief, unless `TFSPATIAL_EXAMPLES` asks for more."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_ASKED = os.environ.get("TFSPATIAL_EXAMPLES")

quickly = settings(
    max_examples=int(_ASKED or 40),
    derandomize=not _ASKED,
    database=None,
    deadline=5000,
    suppress_health_check=list(HealthCheck),
)


def jumbled(*words):
    """The bytes of a text made of a format's own words, odd numbers, marks and anything else."""
    odd = [
        *["0", "1", "-1", "2.5", "1,5", "1e999", "nan", "inf", "٣", "1_0"],
        "9" * 400,
        *" \t\n\r,;#\"'\0\ufeff",
    ]
    pieces = st.sampled_from(words) | st.sampled_from(odd) | st.text(max_size=3)
    lines = st.builds(str.join, st.sampled_from([" ", ",", ";", "\t", ""]), st.lists(pieces))
    return st.lists(lines, max_size=6).map(lambda x: "\n".join(x).encode()) | st.binary()
