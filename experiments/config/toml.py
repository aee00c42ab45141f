"""Reading a TOML file, with the line at fault and the usual cure where it is not valid."""

import re
import tomllib
from pathlib import Path
from typing import Any

from swarm.core.errors import UsageError
from swarm.core.options import parse_float

BACKSLASH_CURE = "put a path with backslashes in single quotes, as in 'C:\\Users', or use /"
CURES = {  # by what the line looks like
    r'"[^"]*\\': BACKSLASH_CURE,
    r"[=,\[]\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"=\s*(None|null)\b": "leave the line out to get the default",
    r"\xa0": "replace the no-break space, which copying may bring, by a plain one",
    r"[\u2018\u2019\u201c\u201d]": 'use straight quotes, as in "text"',
    r"=\s*[\d.]+ ?[kKmMgG]\b": 'put a number with a suffix in quotes, as in "2M"',
    r"=\s*-?[\d.]+\s*,": "write a list as [64, 64], and a number as 0.5 or 1_000",
    r"[=,\[]\s*-?\.\d": "start a fraction with a digit, as in 0.5",
    r"=\s*\[?\s*(?!true\b|false\b)[A-Za-z~/]": 'put text in quotes, as in "qmix"',
    r"^\s*[\w.-]+\s*:": "write name = value",
}
LONGEST_SHOWN = 120  # characters of a line


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    try:
        table = tomllib.loads(text, parse_float=parse_float)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}{_shown(text, error)}") from None
    # This is valid TOML, but \r and \n in it are line breaks.
    if found := re.search(r'(?m)^[^#\n]*"[A-Za-z]:\\[bfnrt].*', text):
        raise UsageError(f"in {path}, {BACKSLASH_CURE}\n  {found[0].strip()}")
    return table


def _shown(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The cure, if the line suggests one, and the line."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    line = line.strip()[:LONGEST_SHOWN]
    cure = next((f"; {cure}" for look, cure in CURES.items() if re.search(look, line)), "")
    return f"{cure}\n  {line}" if " ".join(line.split()).isprintable() else cure
