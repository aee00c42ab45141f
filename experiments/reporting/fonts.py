"""Finding system fonts for the characters that a figure's own font lacks."""

import contextlib

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from swarm.io.notices import say_once


def add_fallback_fonts(sheet: Figure) -> None:
    """Matplotlib falls back along a list of fonts, but does not search for any."""
    texts = [text for text in sheet.findobj(Text) if not text.get_text().isascii()]
    letters = {letter for text in texts for letter in text.get_text() if not letter.isspace()}
    missing = letters - _drawn_by(font_manager.findfont(font_manager.FontProperties()), letters)
    families = []
    for file in sorted(font_manager.findSystemFonts()) if missing else ():
        # A font of bitmaps, as for emoji, cannot be used.
        with contextlib.suppress(RuntimeError, OSError):
            if drawn := _drawn_by(file, missing):
                font_manager.fontManager.addfont(file)
                families.append(FT2Font(file).family_name)
                missing -= drawn
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
        if not _can_draw(text):  # a family's bold face may have fewer letters
            text.set_fontweight("normal")
    if missing:
        say_once(f"No font on this system has {''.join(sorted(missing))}, so figures show boxes.")


def _can_draw(text: Text) -> bool:
    missing, face = set(text.get_text()), text.get_fontproperties().copy()
    for family in text.get_fontfamily():
        face.set_family(family)
        missing -= _drawn_by(font_manager.findfont(face), missing)
    return not "".join(missing).strip()


def _drawn_by(file: str, letters: set[str]) -> set[str]:
    font = FT2Font(file)
    return {letter for letter in letters if font.get_char_index(ord(letter))}
