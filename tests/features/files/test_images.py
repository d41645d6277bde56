import base64
import io
import random

import pytest
from PIL import Image as Pillow

from tests.support.scripted_server import call
from tui_agent.agent.images import MAX_IMAGE_BYTES, MAX_SENT_BYTES, prepare_image
from tui_agent.agent.tool import ToolError
from tui_agent.features.compaction.archive import Archive
from tui_agent.features.compaction.shorten import squeezed, with_pointers
from tui_agent.features.compaction.sizes import size
from tui_agent.protocol.messages import Image, Message, Text, ToolResult
from tui_agent.store.codec import load


def saved(kind, mode="RGB", size=(40, 20), colour=0, **settings):
    buffer = io.BytesIO()
    Pillow.new(mode, size, colour).save(buffer, kind, **settings)
    return buffer.getvalue()


def opened(image):
    return Pillow.open(io.BytesIO(base64.b64decode(image.data)))


async def test_the_content_decides_what_a_file_is(launch, model, repo):
    contents = [b"plain text", b"", saved("JPEG"), b"\x89PNG\r\n\x1a\njunk", saved("PNG")[:-30]]
    for number, content in enumerate(contents):
        (repo / f"{number}.png").write_bytes(content)
    model.script([call("read_file", path=f"{number}.png") for number in range(len(contents))], "Done.")
    await (await launch()).say("go")
    text, empty, jpeg, *damaged = model.requests[-1]["messages"][-1]["content"][: len(contents)]
    assert (text["content"], empty["content"]) == ("plain text", "(empty file)")
    assert jpeg["content"][1]["source"]["media_type"] == "image/jpeg"
    assert all(each["is_error"] and "is damaged" in each["content"] for each in damaged)


async def test_a_model_without_vision_is_told_and_so_is_the_user(launch, model, repo):
    (repo / "shot").write_bytes(saved("PNG"))
    model.script(call("read_file", path="shot"), "Done.")
    session = await launch(model="text-only")
    await session.say("see @shot")
    assert "not known to take images" in session.notices
    assert "not known to take images" in model.results()[0]["content"]


@pytest.mark.parametrize(("kind", "mode"), [("GIF", "P"), ("WEBP", "RGBA"), ("JPEG", "CMYK"), ("PNG", "1")])
def test_each_format_is_sent_as_what_it_says(kind, mode):
    image = prepare_image(saved(kind, mode), "x")
    assert (opened(image).get_format_mimetype(), opened(image).size) == (image.media_type, (40, 20))


def test_sixteen_bit_grey_stays_grey():
    assert opened(prepare_image(saved("PNG", "I;16", colour=0x8000), "x")).getpixel((0, 0)) == (128, 128, 128)


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Pillow.Exif()
    exif.update({0x0112: 6, 0x010F: "A camera"})
    sent = opened(prepare_image(saved("JPEG", exif=exif), "x"))
    assert (sent.size, dict(sent.getexif())) == ((20, 40), {})


def test_noise_is_compressed_until_it_fits():
    buffer = io.BytesIO()
    Pillow.frombytes("RGB", (1200, 1200), random.Random(0).randbytes(3 * 1200**2)).save(buffer, "PNG", compress_level=0)
    assert len(base64.b64decode(prepare_image(buffer.getvalue(), "x").data)) <= MAX_SENT_BYTES


def test_an_image_past_a_limit_is_refused():
    with pytest.raises(ToolError, match="pixels"):
        prepare_image(saved("PNG", "1", (9000, 8000)), "x")
    with pytest.raises(ToolError, match="bytes"):
        prepare_image(saved("PNG") + bytes(MAX_IMAGE_BYTES), "x")


def test_compaction_counts_pixels_and_can_drop_images(tmp_path):
    image = Image("image/png", "A" * 900_000, 1500, 1000, "shot.png")
    messages = [Message("user", (ToolResult("a", "seen", images=(image,)), image, Text("look", by_user=True)))]
    assert 4000 < size(messages) < 4100
    for [shorter] in (with_pointers(messages, Archive(tmp_path)), squeezed(messages, 1000, Archive(tmp_path))):
        assert shorter.images == []
        assert "shot.png" in shorter.text


def test_a_result_stored_without_images_still_loads():
    stored = '{"role":"user","parts":[{"call_id":"a","text":"ok","is_error":false,"kind":"tool_result"}]}'
    assert load(Message, stored).parts == (ToolResult("a", "ok"),)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_damaged_metadata_does_not_cost_the_picture(kind):
    exif = Pillow.Exif()
    exif.update({274: 6, 282: 72.0})
    # The resolution claims to be text.
    for damaged in (exif.tobytes().replace(b"\x01\x1a\x00\x05", b"\x01\x1a\x00\x02"), b"Exif\0\0junk"):
        assert prepare_image(saved(kind, exif=damaged), "photo").width == (20 if len(damaged) > 10 else 40)
