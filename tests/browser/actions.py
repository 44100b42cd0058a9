import math
import re
from base64 import b64decode
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from PIL import Image
from playwright.sync_api import expect

from benchmarks.dashboard import settle

PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, text):
    page.get_by_text(text, exact=True).filter(visible=True).click()
    settle(page)


def verdict(page):
    return expect(page.locator(".lab-verdict").last)


def download(page, name="Download PNG"):
    with page.expect_download() as event:
        press(page, name)
    return Path(event.value.path()).read_bytes()


def upload(page, data, name="photo.png", label=None):
    with page.expect_response(lambda response: "upload_file" in response.url):
        file = {"name": name, "mimeType": "image/png", "buffer": data}
        control = page.get_by_role("region", name=label) if label else page
        control.locator("input[type=file]").first.set_input_files(file)
    settle(page, 600)


def point(locator, x, y=0.5):
    box = locator.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, *points, release=True):
    page.mouse.move(*points[0])
    page.mouse.down()
    for place in points[1:]:
        page.mouse.move(*place, steps=4)
    if release:
        page.mouse.up()


def touch(page, *moments):
    """Each moment has the place of every finger."""
    session = page.context.new_cdp_session(page)
    for number, fingers in enumerate([*moments, []]):
        kind = "touchEnd" if not fingers else "touchMove" if number else "touchStart"
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(fingers)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def canvas_bytes(page):
    """The RGB values that the scrubber shows as the result."""
    data = page.locator(".result canvas").last.evaluate("canvas => canvas.toDataURL()")
    return Image.open(BytesIO(b64decode(data.split(",")[1]))).convert("RGB").tobytes()


def go_to(page, title):
    page.get_by_role("link", name=title, exact=True).click()
    expect(page).to_have_title(re.compile("^Adversarial Lab" if title == "Home" else f"^{title}"))
    settle(page)


def reload(page):
    page.reload()
    settle(page)


def select(page, label, option):
    box = page.get_by_role("combobox", name=label, exact=True)
    box.click()
    page.get_by_role("option", name=option, exact=True).click()
    expect(box).to_have_value(option)


def handle(page):
    return page.locator(".transport input").last


def scrub_to(page, step):
    """By keyboard, which lets go of the handle at every step."""
    for key in ["Home", *["ArrowRight"] * step]:
        handle(page).press(key)
    expect(handle(page)).to_have_value(str(step))
    settle(page)


def draw_a_ring(page):
    pad = page.get_by_role("application")
    drag(page, *(point(pad, 0.4 + 0.2 * math.cos(a / 2.4), 0.4 + 0.3 * math.sin(a / 2.4)) for a in range(17)))


def query_of(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def shared_path(page):
    page.get_by_role("button", name="Share this view").click()
    link = page.get_by_test_id("stCode").filter(has_text="http://").text_content()
    page.keyboard.press("Escape")
    return link.split("/", 3)[3]
