"""JSON that any reader accepts."""

import json
from typing import Any


def to_json(value: Any) -> str:
    """With null for NaN and infinity, which JSON lacks, and text for such values as a Path."""
    return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
