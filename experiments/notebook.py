"""Showing things below a notebook's cell. IPython is imported only where one is running."""

import base64
import html
import mimetypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console


def is_open() -> bool:
    return Console().is_jupyter


def show_media(file: Path) -> None:
    """A picture or a film. It is embedded, so the notebook needs no other file."""
    kind, data = mimetypes.guess_type(file)[0], base64.b64encode(file.read_bytes()).decode()
    source = f'src="data:{kind};base64,{data}" style="max-width:100%"'
    if kind == "video/mp4":
        _display({"text/html": f"<video {source} controls autoplay loop muted></video>"})
    elif kind == "image/png":
        _display({kind: data})
    else:
        _display({"text/html": f"<img {source}>"})


def show_page(file: Path) -> None:
    """In a frame, which keeps its style apart from the notebook's."""
    page = html.escape(file.read_text("utf-8"))
    frame = f'<iframe srcdoc="{page}" style="width:100%;height:40em;border:0"></iframe>'
    _display({"text/html": frame, "text/plain": f"Report: {file}"})


def progress_bar() -> Callable[[float, str], None]:
    """Returns a function that sets the share done and the text. Plain HTML needs no widgets."""

    def contents(share: float, text: str) -> dict[str, str]:
        bar = f'<progress value="{share:.3f}"></progress> {share:.0%} {html.escape(text)}'
        return {"text/html": bar, "text/plain": f"{share:.0%} {text}"}

    handle = _display(contents(0, "starting"), display_id=True)
    return lambda share, text: handle.update(contents(share, text), raw=True)


def _display(contents: dict[str, str], **options: Any) -> Any:
    from IPython.display import display

    return display(contents, raw=True, **options)  # type: ignore[no-untyped-call]
