"""A list that typing filters. Only the rows in view are ever drawn, so its length hardly matters."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult, RenderResult
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from tui_agent.protocol.menus import Menu, MenuItem
from tui_agent.ui.dialogs.frame import Dialog, Frame, key_hints, one_line
from tui_agent.ui.text import printable

MAX_ROWS = 20


class Rows(Widget):
    DEFAULT_CSS = "Rows { text-wrap: nowrap; }"
    ALLOW_SELECT = False

    class Clicked(Message):
        pass

    def __init__(self, items: tuple[MenuItem, ...]) -> None:
        super().__init__(classes="body")
        self.items = items
        self.index = 0
        self._top = 0
        # The height stays put while the filter narrows the list.
        self.styles.height = min(len(items), MAX_ROWS)

    @property
    def current(self) -> MenuItem | None:
        return self.items[self.index] if self.items else None

    def point_at(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self.refresh()

    def render(self) -> RenderResult:
        if not self.items:
            return Content.styled("  Nothing matches.", "$text-muted")
        height = max(self.size.height, 1)
        self._top = max(min(self._top, self.index), self.index - height + 1)
        shown = range(self._top, min(self._top + height, len(self.items)))
        return Content("\n").join(self._row(index) for index in shown)

    def _row(self, index: int) -> Content:
        item, width, current = self.items[index], self.size.width - 2, index == self.index
        label, detail = one_line(item.label[:500]), one_line(item.detail[:500])
        if detail:
            detail = detail.truncate(max(width - label.cell_length - 2, width // 2), ellipsis=True)
            label = label.truncate(width - detail.cell_length - 2, ellipsis=True)
        label = label.truncate(width - detail.cell_length, ellipsis=True, pad=True)
        if current:
            return Content.assemble("❯ ", label.stylize("bold"), detail).stylize(
                "$block-cursor-foreground on $block-cursor-background"
            )
        return Content.assemble("  ", label, detail.stylize("$text-muted"))

    def on_click(self, event: events.Click) -> None:
        if self._top + event.y < len(self.items):
            self.point_at(self._top + event.y)
            self.post_message(self.Clicked())


class MenuScreen(Dialog):
    """Nothing has the focus: all keys come here in order, so that a quick Enter picks from the filtered list."""

    DEFAULT_CSS = """
    MenuScreen {
        #filter { height: 2; border-bottom: solid $border-blurred; text-wrap: nowrap; }
        #foot { margin-top: 1; max-height: 5; }
    }
    """

    def __init__(self, menu: Menu, submit: Callable[[str], None]) -> None:
        super().__init__()
        self._menu = menu
        self._submit = submit
        self._haystacks = [f"{item.label} {item.detail}".casefold() for item in menu.items]
        self._filter = ""
        self._deleting: MenuItem | None = None
        self.rows = Rows(menu.items)
        self._filter_line = Static(id="filter")
        self._foot = Static(id="foot")
        self._frame = Frame(menu.title, self._filter_line, self.rows, self._foot)

    def compose(self) -> ComposeResult:
        self._filter_line.display = self.rows.display = bool(self._menu.items)
        if not self._menu.items:
            self._foot.styles.margin = (1, 0)
        self._draw()
        yield self._frame

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if self._finished:
            return
        item, page = self.rows.current, self.rows.size.height
        everything = len(self.rows.items)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -everything, "end": everything}
        if self._deleting:
            if event.key in ("y", "enter"):
                self._run(self._deleting.delete_command)
            self._deleting = None
        elif event.key == "escape":
            self.action_close()
        elif event.key == "enter":
            self._choose()
        elif event.key in ("delete", "ctrl+d"):
            self._deleting = item if item and item.delete_command else None
        elif event.key in steps:
            self.rows.point_at(self.rows.index + steps[event.key])
        elif event.key == "backspace":
            self._narrow(self._filter[:-1])
        elif event.key == "ctrl+u":
            self._narrow("")
        elif event.is_printable:
            self._narrow(f"{self._filter}{event.character}")
        self._draw()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._deleting = None
        self._narrow(self._filter + one_line(event.text[:200]).plain)
        self._draw()

    def on_rows_clicked(self) -> None:
        self._deleting = None
        self._choose()
        self._draw()

    def on_mouse_scroll_down(self) -> None:
        self.post_message(events.Key("down", None))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(events.Key("up", None))

    def _choose(self) -> None:
        if (item := self.rows.current) and item.command and not self._finished:
            self._run(item.command)

    def _run(self, command: str) -> None:
        self.action_close()
        self._submit(command)

    def _narrow(self, text: str) -> None:
        self._filter = text
        words = text.casefold().split()
        pairs = zip(self._menu.items, self._haystacks, strict=True)
        self.rows.items = tuple(item for item, haystack in pairs if all(word in haystack for word in words))
        self.rows.point_at(0)

    def _draw(self) -> None:
        item = self.rows.current
        typed = Content(self._filter) + Content.styled(" ", "reverse")
        asides = [] if self._filter else ["Type to filter"]
        asides += [f"{self.rows.index + 1} of {len(self.rows.items)}"] if item else []
        self._filter_line.update(Content.assemble("> ", typed, " ", (" · ".join(asides), "$text-muted")))
        if self._deleting:
            name = one_line(self._deleting.label[:500]).truncate(60, ellipsis=True)
            foot = Content.assemble("Delete “", name, "”?").stylize("bold $text-error")
            hints = [("y", "delete"), ("esc", "keep")]
        else:
            empty = "" if self._menu.items else "Nothing here yet."
            foot = Content.styled(printable(self._menu.hint) or empty, "$text-muted")
            hints = [("↑↓", "move")] if item else []
            hints += [("enter", "choose")] if item and item.command else []
            hints += [("del", "delete")] if item and item.delete_command else []
            hints.append(("esc", "close"))
        self._foot.update(foot)
        self._foot.display = bool(foot)
        self._frame.border_subtitle = key_hints(*hints)
