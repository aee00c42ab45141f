"""Commands that are printed for the user to paste."""

import re
import shlex
import shutil
import sys
from pathlib import Path


def command(*words: object) -> str:
    """`swarm` with these arguments. If the PATH lacks it, it is named as it was started."""
    started = Path(sys.argv[0])
    is_off_path = started.stem == "swarm" and not shutil.which("swarm")
    return join(started if is_off_path else "swarm", *words)


def join(*words: object) -> str:
    return " ".join(map(quote, words))


def quote(word: object) -> str:
    """For this platform's shell. cmd.exe keeps single quotes, so Windows gets double ones."""
    text = str(word)
    if isinstance(word, Path) and text.startswith("-"):  # or it would be taken for a flag
        text = f"./{text}"
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w+=:./\\-]+", text):
        return text
    # Backslashes count double before a quote, the closing one included.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", text).replace('"', '""')
    return f'"{escaped}"'
