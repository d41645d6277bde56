"""Makes an image fit to send. One that a server refuses would fail every later request, so each is decoded first."""

import base64
import io
import re
import struct
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

from tui_agent.agent.tool import ToolError
from tui_agent.protocol.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_IMAGE_BYTES = 30_000_000
MAX_PIXELS = 64_000_000
LONGEST_SIDE = 1568
MAX_SENT_BYTES = 750_000
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, struct.error)
_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.S)


def looks_like_image(start: bytes) -> bool:
    return bool(_SIGNATURE.match(start))


def prepare_image(data: bytes, name: str) -> Image:
    """Blocks. Raises `ToolError` unless `data` is a whole PNG, JPEG, GIF or WebP. Its metadata is left behind."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is over the limit of {MAX_IMAGE_BYTES:,} bytes for an image. Make a smaller copy.")
    # Checked below instead: Pillow would print a warning over the screen.
    Pillow.MAX_IMAGE_PIXELS = None
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with Pillow.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as source:
            if source.width * source.height > MAX_PIXELS:
                raise ToolError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Make a smaller copy.")
            is_photo = source.format in ("JPEG", "MPO")
            source.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
            picture = _in_true_colour(source)
            picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    except _DAMAGE as error:
        raise ToolError(f"{name} is damaged, or is no PNG, JPEG, GIF or WebP image. Inspect it with bash.") from error
    # The metadata is read, and dropped before the turn: Pillow fails at writing a damaged tag back.
    with suppress(*_DAMAGE):
        picture.getexif()
    picture.info.clear()
    with suppress(*_DAMAGE):
        picture = ImageOps.exif_transpose(picture)
    kind, encoded = _encoded(picture, is_photo)
    return Image(f"image/{kind}", base64.b64encode(encoded).decode(), picture.width, picture.height, name)


def _in_true_colour(source: "Picture") -> "Picture":
    if source.mode.startswith("I;16"):
        # Converting would clip all but the darkest values to white.
        source = source.point(lambda value: value / 256)
    return source.convert("RGBA" if source.has_transparency_data else "RGB")


def _encoded(picture: "Picture", is_photo: bool) -> tuple[str, bytes]:
    """PNG keeps the text of a screenshot sharp, so it is used where it fits."""
    from PIL import Image as Pillow

    if not is_photo and len(data := _saved(picture, "png")) <= MAX_SENT_BYTES:
        return "png", data
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    for quality in (85, 60, 30, 10):
        if len(data := _saved(flat, "jpeg", quality=quality)) <= MAX_SENT_BYTES:
            break
    return "jpeg", data


def _saved(picture: "Picture", kind: str, **settings: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **settings)
    return buffer.getvalue()
