"""What each kind of decision shows and offers, as plain data."""

from dataclasses import dataclass
from typing import Literal, assert_never

from tui_agent.protocol.decisions import Answer, Ask, Choice, PermissionAsk, PlanAsk, Question


@dataclass(frozen=True, slots=True)
class Entry:
    """A text field whose content completes the answer."""

    title: str
    verb: str
    """What Enter does."""
    text: str = ""
    placeholder: str = ""
    required: bool = True
    prose: bool = True
    """The user's own words, which go to the draft if the decision is withdrawn."""


@dataclass(frozen=True, slots=True)
class Offer:
    shortcut: str
    label: str
    answer: Answer
    entry: Entry | None = None


@dataclass(frozen=True, slots=True)
class Wording:
    title: str
    body: str
    style: Literal["command", "diff", "markdown", "plain"]
    offers: tuple[Offer, ...]
    escape: str
    """What Esc does."""
    heading: str = ""
    note: str = ""


def word(ask: Ask) -> Wording:
    match ask:
        case PermissionAsk():
            return _permission(ask)
        case PlanAsk():
            offers = (
                Offer("y", "Approve", Answer("yes")),
                Offer("a", "Approve, and accept edits from now on", Answer("always")),
                Offer(
                    "n", "Send back with feedback…", Answer("no"), Entry("What should change?", "send", required=False)
                ),
            )
            return Wording("Go ahead with this plan?", ask.plan, "markdown", offers, "send back")
        case Question():
            label = "Answer in your own words…" if ask.options else "Type an answer…"
            own_words = Offer("", label, Answer("yes"), Entry("Your answer", "send"))
            return Wording("Question", ask.question, "markdown", (*_numbered(ask.options), own_words), "skip")
        case Choice():
            return Wording(ask.title, ask.detail, "plain", _numbered(ask.options), "decline")
        case _:
            assert_never(ask)


def _numbered(options: tuple[str, ...]) -> tuple[Offer, ...]:
    return tuple(
        Offer(str(number) if number < 10 else "", option, Answer("yes", option))
        for number, option in enumerate(options, 1)
    )


def _permission(ask: PermissionAsk) -> Wording:
    offers = [Offer("y", "Allow once", Answer("yes"))]
    if ask.accepts_edits:
        offers.append(Offer("a", "Allow, and accept edits from now on", Answer("always")))
    elif ask.rules:
        rules = Entry("Always allow (one rule to a line)", "save", "\n".join(ask.rules), prose=False)
        offers.append(Offer("a", f"Always allow {', '.join(ask.rules)}…", Answer("always"), rules))
    reason = Entry("Why not?", "deny", placeholder="Tell the agent what to do instead (optional)", required=False)
    offers.append(Offer("n", "Deny with a reason…", Answer("no"), reason))
    if ask.is_command:
        return Wording("Run this command?", ask.subject, "command", tuple(offers), "deny", note=ask.reason)
    title = f"Allow {ask.tool}?"
    if ask.diff:
        # The diff's own header usually names the file.
        named = f"\n+++ b/{ask.subject}\n" in ask.diff
        heading = "" if named else ask.subject
        return Wording(title, ask.diff, "diff", tuple(offers), "deny", heading=heading, note=ask.reason)
    return Wording(title, ask.subject, "plain", tuple(offers), "deny", note=ask.reason)
