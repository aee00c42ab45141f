"""Writes the reference pages from the code: python docs/reference.py"""

from pathlib import Path

import api_reference
import gallery
import option_reference

NOTICE = "<!-- Written by `python docs/reference.py`. Edit the code, and run that again. -->\n\n"


def pages() -> dict[str, str]:
    return {
        "api.md": NOTICE + api_reference.page(),
        "commands.md": NOTICE + option_reference.commands_page(),
        "gallery.md": NOTICE + gallery.page(),
        "options.md": NOTICE + option_reference.options_page(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, "utf-8")
