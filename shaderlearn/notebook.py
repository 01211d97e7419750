"""HTML representations of objects in a notebook. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_IMAGE_SIZE = 1024  # pixels; the image is embedded in the notebook file


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row contains the column headers, and the first column the row headers."""

    def format_row(tag: str, name: str, *cells: str) -> str:
        rest = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
        return f'<tr><{tag} style="text-align: left">{escape(name)}</{tag}>{rest}</tr>'

    head, body = format_row("th", *rows[0]), "".join(format_row("td", *row) for row in rows[1:])
    return f'<table style="margin-left: 0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def format_text(lines: str) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(lines)}</pre>'


def format_image(image: Image, description: str) -> str:
    thumbnail, content = image.copy(), io.BytesIO()
    thumbnail.thumbnail((_MAX_IMAGE_SIZE, _MAX_IMAGE_SIZE))
    thumbnail.save(content, "PNG")
    data_url = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
    return f'<img src="{data_url}" alt="{escape(description)}" style="max-width: 100%">'
