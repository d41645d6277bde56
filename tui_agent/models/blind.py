"""A history with images, for a model that takes none.

Signed thinking is bound to all that came before it. So from the first image on there are two lines of thinking: of the
models that saw the images, and of those that saw notes. Each line is sent only with the history that it was signed for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

from tui_agent.models.anthropic_request import PROVIDER
from tui_agent.protocol.messages import Message, Opaque, Part

# No format sends this provider's parts, so a model that sees needs no filter.
_BLIND = f"{PROVIDER} without images"


def unseen(history: Sequence[Message]) -> list[Message]:
    """`history` holds an image."""
    first = next(index for index, message in enumerate(history) if message.images)
    noted = (message.without_images("this model takes no images") for message in history[first:])
    return [*history[:first], *(replace(message, parts=tuple(_blind_line(message))) for message in noted)]


def marked_blind(reply: Message) -> Message:
    """For the reply to an `unseen` history."""
    parts = (replace(part, provider=_BLIND) if _is_of(part, PROVIDER) else part for part in reply.parts)
    return replace(reply, parts=tuple(parts))


def _blind_line(message: Message) -> Iterator[Part]:
    for part in message.parts:
        if _is_of(part, _BLIND):
            yield replace(part, provider=PROVIDER)
        elif not _is_of(part, PROVIDER):
            yield part


def _is_of(part: Part, provider: str) -> TypeGuard[Opaque]:
    return isinstance(part, Opaque) and part.provider == provider
