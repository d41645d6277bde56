from tests.support.session import until
from tui_agent.engine.outbox import PANEL_BURST, Outbox
from tui_agent.protocol.events import Opened, PanelChanged, Toast
from tui_agent.protocol.panels import SidePanel


def panel(title, number):
    return PanelChanged(SidePanel(title, "left", number, (), ""))


def flooded():
    heard = []
    outbox = Outbox(heard.extend)
    for number in range(50):
        outbox.emit(panel("Team", number))
        outbox.emit(panel("Lanes", number))
    return outbox, heard


async def test_a_flood_of_panels_is_thinned_to_the_newest_of_each_and_holds_up_nothing_else():
    outbox, heard = flooded()
    outbox.emit(Toast("Now."))
    outbox.flush()
    assert heard[PANEL_BURST:] == [Toast("Now.")]

    await until(lambda: len(heard) > PANEL_BURST + 1)
    assert {event.panel.title: event.panel.order for event in heard[PANEL_BURST + 1 :]} == {"Team": 49, "Lanes": 49}
    assert len(heard) == PANEL_BURST + 3


async def test_the_panels_follow_a_switch_at_once():
    outbox, heard = flooded()
    outbox.emit(opened := Opened("mate", "lead", (), None))
    outbox.emit(panel("Team", 50))
    outbox.flush()
    assert heard[-2:] == [opened, panel("Team", 50)]
