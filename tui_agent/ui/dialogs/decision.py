"""The modal screen that shows the queue's first decision, and through which every key for it passes."""

from collections.abc import Callable
from dataclasses import replace

from textual import events
from textual.widgets import OptionList, TextArea

from tui_agent.protocol.decisions import Answer, Decision
from tui_agent.ui.dialogs.arming import Arming
from tui_agent.ui.dialogs.card import Card
from tui_agent.ui.dialogs.frame import Dialog
from tui_agent.ui.dialogs.wording import Offer
from tui_agent.ui.text import printable

TICK = 0.03
NEW_LINE_KEYS = ("ctrl+j", "shift+enter")
TYPED = {"backspace": "\b", **dict.fromkeys(NEW_LINE_KEYS, "\n")}
STEPS = {"up": -1, "down": 1}


class DecisionScreen(Dialog):
    """One screen serves the whole queue, so that no key falls between two dialogs."""

    AUTO_FOCUS = ""

    def __init__(
        self,
        arming: Arming,
        clock: Callable[[], float],
        answer: Callable[[int, Answer], None],
        to_draft: Callable[[str], None],
    ) -> None:
        super().__init__()
        self._arming = arming
        self._clock = clock
        self._answer = answer
        self._to_draft = to_draft
        self._ticking = False
        self._composed = False
        self.card: Card | None = None

    def show(self, decision: Decision, others: int) -> None:
        if not self.card or self.card.decision.id != decision.id:
            self._drop_card()
            self.card = Card(decision)
            self._mount_card()
        assert self.card
        self.card.show_waiting(others)

    def finish(self) -> None:
        self._drop_card()
        self.action_close()

    def note_turned_away(self) -> None:
        if self.card:
            self.card.say("Your typing went to the draft. Pause, then answer.")

    def on_mount(self) -> None:
        self._composed = True
        self._mount_card()

    def on_screen_suspend(self) -> None:
        if self.card:
            self._arming.hide()

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._painted, self.card)

    def _mount_card(self) -> None:
        if self._composed and self.card:
            self.call_next(self.mount(self.card))
            self.call_after_refresh(self._painted, self.card)

    def _painted(self, card: Card | None) -> None:
        if card and card is self.card and self.app.screen is self:
            self._arming.show(self._clock())
            self._tick_soon()

    def _drop_card(self) -> None:
        card, self.card = self.card, None
        self._arming.hide()
        if not card:
            return
        if card.entering and card.entering.entry and card.entering.entry.prose and card.field.text:
            self._to_draft(card.field.text)
        if self._composed:
            self.set_focus(None)
            card.display = False
            self.call_later(card.remove)

    def _tick_soon(self) -> None:
        if self.card:
            self.card.show_armed(self._arming.armed(self._clock()))
        if self.card and not self._ticking:
            self._ticking = True
            # The time is read now and judged after a trip through both message queues, behind every earlier key.
            now = self._clock()
            self.set_timer(TICK, lambda: self.app.call_later(self.call_later, self._tick, now))

    def _tick(self, at: float) -> None:
        self._ticking = False
        card = self.card
        if not card or self.app.screen is not self:
            return
        if shortcut := self._arming.lone_shortcut(at):
            self._take(card, next(offer for offer in card.wording.offers if offer.shortcut == shortcut))
        elif self._arming.armed(at):
            self._open_lone_field(card, at)
        else:
            self._tick_soon()
            return
        card.show_armed(True)

    def _open_lone_field(self, card: Card, at: float) -> None:
        """A question without options takes typing at once, unless there is a draft that the typing may continue."""
        offer = card.highlighted
        if card.entering or len(card.wording.offers) != 1 or not offer or not offer.entry:
            return
        prompts = (area for screen in self.app.screen_stack if not screen.is_modal for area in screen.query(TextArea))
        if self._arming.armed(at) and not any(prompt.text for prompt in prompts):
            card.open_field(offer)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        text = event.text.replace("\r\n", "\n").replace("\r", "\n")
        if self.card:
            self._open_lone_field(self.card, event.time)
        if self.card and self.card.entering:
            self.card.field.type(printable(text))
        else:
            self._arming.text(text, event.time)
            self._tick_soon()

    async def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        card = self.card
        typed = event.character if event.is_printable else TYPED.get(event.key)
        if card and typed:
            self._open_lone_field(card, event.time)
        if card and card.entering:
            await self._edit(card, card.entering, event)
        elif typed:
            self._arming.text(typed, event.time, [offer.shortcut for offer in card.wording.offers] if card else ())
        elif event.key == "enter":
            if self._arming.enter(event.time) and card and card.highlighted:
                self._take(card, card.highlighted)
        elif card:
            self._steer(card, event)
        self._tick_soon()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        card = self.card
        if card and card in event.option_list.ancestors:
            card.point_at(event.option_index)
            if self._arming.seen(event.time):
                self._take(card, card.wording.offers[event.option_index])

    def _steer(self, card: Card, event: events.Key) -> None:
        counts = self._arming.steer(event.time)
        if event.key == "escape" and self._arming.seen(event.time):
            self._send(card, Answer("no"))
        elif event.key in STEPS and counts:
            card.move(STEPS[event.key])
        else:
            card.scroll_body(event.key)

    async def _edit(self, card: Card, offer: Offer, event: events.Key) -> None:
        if event.key == "enter":
            text = card.field.text.strip()
            if text or not (offer.entry and offer.entry.required):
                self._send(card, replace(offer.answer, text=text))
        elif event.key == "escape":
            if len(card.wording.offers) > 1:
                card.open_field(None)
            else:
                self._send(card, Answer("no"))
        elif event.key in ("pageup", "pagedown"):
            card.scroll_body(event.key)
        elif event.is_printable or event.key in NEW_LINE_KEYS:
            card.field.type(TYPED.get(event.key) or event.character or "")
        elif (bound := self.active_bindings.get(event.key)) and bound.node is card.field:
            await card.field.run_action(bound.binding.action)

    def _take(self, card: Card, offer: Offer) -> None:
        if offer.entry:
            card.open_field(offer)
        else:
            self._send(card, offer.answer)

    def _send(self, card: Card, answer: Answer) -> None:
        card.entering = None
        self._answer(card.decision.id, answer)
