"""One decision, drawn. The screen judges each key before anything here moves."""

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import OptionList, Static, TextArea

from tui_agent.protocol.decisions import Decision
from tui_agent.ui.chat.document import DocumentView
from tui_agent.ui.dialogs.frame import Frame, key_hints, one_line
from tui_agent.ui.dialogs.wording import Offer, Wording, word
from tui_agent.ui.text import printable


class Field(TextArea):
    """Leaves keys and pastes to the screen, which applies them in the order in which they were typed."""

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()

    def type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)


def _document(wording: Wording) -> DocumentView:
    text = wording.body
    match wording.style:
        case "command":
            return DocumentView.code(text, "bash")
        case "diff":
            return DocumentView.diff(text)
        case "markdown":
            return DocumentView.markdown(text)
        case "plain":
            return DocumentView.plain(text)


class Card(Frame):
    DEFAULT_CSS = """
    Card {
        &.wide { max-width: 130; }
        Horizontal { height: 1; }
        #asker, #status { width: 1fr; text-wrap: nowrap; text-overflow: ellipsis; }
        #waiting { width: auto; padding-left: 2; color: $text-warning; }
        #heading { text-style: bold; max-height: 25vh; }
        #note { max-height: 3; }
        #more { width: auto; color: $text-accent; }
        &.roomy > .body { margin-top: 1; }
        &.command > .body { background: $panel; text-style: bold; }
        OptionList, OptionList:focus {
            height: auto;
            max-height: 45vh;
            padding: 0;
            border: none;
            background: transparent;
            scrollbar-size-vertical: 1;
            color: $text-muted;
            & > .option-list--option-highlighted { color: $text-muted; background: $boost; text-style: none; }
        }
        &.armed OptionList {
            color: $foreground;
            & > .option-list--option-highlighted {
                color: $block-cursor-foreground;
                background: $block-cursor-background;
                text-style: bold;
            }
        }
        Field, Field:focus {
            height: auto;
            max-height: 8;
            border: round $accent;
            border-title-color: $foreground;
            background: transparent;
            scrollbar-size-vertical: 1;
        }
        #status { color: $text-warning; }
    }
    """

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self.wording = word(decision.ask)
        super().__init__(self.wording.title)
        self.add_class("wide" if self.wording.style == "diff" else "roomy")
        self.set_class(self.wording.style == "command", "command")
        self.entering: Offer | None = None
        """The offer whose field is open."""
        self.field = Field(highlight_cursor_line=False)
        self.field.cursor_blink = False
        self.field.display = False
        self._index = 0
        self._body = _document(self.wording)
        self._body.add_class("body")
        self._offers = OptionList(*map(self._label, range(len(self.wording.offers))))
        self._body.can_focus = self._offers.can_focus = False
        self._waiting = Static(id="waiting")
        self._more = Static(id="more")
        self._status = Static(id="status")
        self._show_hints()

    def compose(self) -> ComposeResult:
        asker = Content.assemble(
            (one_line(self.decision.agent_name).plain, "bold"), " in ", one_line(self.decision.lane)
        )
        yield Horizontal(Static(asker, id="asker"), self._waiting)
        if self.wording.note:
            yield Static(one_line(self.wording.note, reveal=True), id="note", classes="muted")
        if self.wording.heading:
            yield Static(one_line(self.wording.heading, reveal=True), id="heading")
        yield self._body
        yield Horizontal(self._status, self._more)
        yield self._offers
        yield self.field

    def on_mount(self) -> None:
        self.watch(self._body, "scroll_y", self._show_more)

    def fit(self) -> None:
        super().fit()
        self._show_more()

    @property
    def highlighted(self) -> Offer | None:
        return self.wording.offers[self._index] if self.wording.offers else None

    def move(self, step: int) -> None:
        if self.wording.offers:
            self.point_at((self._index + step) % len(self.wording.offers))

    def point_at(self, index: int) -> None:
        left, self._index = self._index, index
        for changed in (left, index):
            self._offers.replace_option_prompt_at_index(changed, self._label(changed))
        self._offers.highlighted = self._index

    def scroll_body(self, key: str) -> None:
        page = max(self._body.size.height - 1, 1)
        steps = {"pageup": -page, "pagedown": page, "home": -self._body.max_scroll_y, "end": self._body.max_scroll_y}
        if key in steps:
            self._body.scroll_relative(y=steps[key], animate=False, immediate=True)

    def open_field(self, offer: Offer | None) -> None:
        """Swap the offers for this one's field; None swaps back."""
        self.entering = offer
        self._offers.display = offer is None
        self.field.display = offer is not None
        if offer and offer.entry:
            self.point_at(self.wording.offers.index(offer))
            self.field.border_title = offer.entry.title
            self.field.placeholder = offer.entry.placeholder
            self.field.text = printable(offer.entry.text, reveal=True)
            self.field.move_cursor(self.field.document.end)
        self.screen.set_focus(self.field if offer else None)
        self.say("")
        self._show_hints()

    def say(self, status: str) -> None:
        self._status.update(status)

    def show_armed(self, armed: bool) -> None:
        if armed != self.has_class("armed"):
            self.set_class(armed, "armed")
            self.move(0)

    def show_waiting(self, others: int) -> None:
        self._waiting.update(f"{others} more waiting" if others else "")

    def _label(self, index: int) -> Table:
        offer = self.wording.offers[index]
        pointer = "❯" if index == self._index and self.has_class("armed") else " "
        label = one_line(offer.label, reveal=True)
        if offer.entry:
            # Its field shows all of it.
            label = label.truncate(68, ellipsis=True)
        # Two columns, so that a long label wraps under itself.
        row = Table.grid()
        row.add_column(width=5)
        row.add_column(overflow="fold")
        row.add_row(Text.assemble(f"{pointer} ", (offer.shortcut, "bold")), Text(label.plain))
        return row

    def _show_hints(self) -> None:
        if self.entering and self.entering.entry:
            back = "back" if len(self.wording.offers) > 1 else self.wording.escape
            self.border_subtitle = key_hints(("enter", self.entering.entry.verb), ("ctrl+j", "new line"), ("esc", back))
        else:
            self.border_subtitle = key_hints(("↑↓", "move"), ("enter", "choose"), ("esc", self.wording.escape))

    def _show_more(self) -> None:
        if (cue := self._body_cue()) != self._more.content:
            self._more.update(cue)

    def _body_cue(self) -> str:
        above = round(self._body.scroll_y)
        below = self._body.max_scroll_y - above
        if below > 0:
            return f"↓ {below} more {'line' if below == 1 else 'lines'} · PgDn"
        return f"↑ {above} above · PgUp" if above else ""
