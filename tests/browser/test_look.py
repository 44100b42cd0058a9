"""Every view on a projector and on a phone, in light and dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.actions import point

# Each view, with its main control and that control's effect.
VIEWS = {
    "": (".transport input", ".result canvas"),
    "digits?chapter=model": (".gallery", ".lab-card"),
    "digits?draw=0": (".transport input", ".result canvas"),
    "digits?chapter=all&guess=skip": (".stSlider", ".stPlotlyChart"),
    "digits?chapter=natural": (".stSlider", ".heatmap"),
    "digits?chapter=target": (".stSlider", ".lab-figures"),
    "digits?chapter=why": (".stNumberInput", ".lab-figures"),
    "stop_sign": (".st-key-start-stop_sign", ".transport"),
    "stop_sign?step=noise&guess=skip": (".stSlider", ".lab-cards"),
    "defences": (".st-key-start-adaptive", ".result canvas"),
    "defences?chapter=proof": (".stSlider", ".stPlotlyChart"),
    "sticker": (".placer", ".lab-verdict"),
    "evaluate": (".st-key-start-evaluate", ".st-key-start-evaluate"),
    "challenges": (".stNumberInput", ".lab-figures"),
}
OUR_MARKUP = {"include": ['.stHtml, [data-testid="stBidiComponentIsolated"]']}


def serious_faults(page):
    found = Axe().run(page, context=OUR_MARKUP).response["violations"]
    return [
        (fault["id"], fault["nodes"][0]["html"][:150]) for fault in found if fault["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize("path", VIEWS)
def test_it_fits_a_projector_and_a_phone_and_is_accessible(visit, path):
    page = visit(path)
    for selector in VIEWS[path]:
        expect(page.locator(selector).first).to_be_in_viewport(ratio=0.99)
    assert serious_faults(page) == []

    phone = visit(path, viewport={"width": 390, "height": 800}, color_scheme="dark", has_touch=True)
    assert phone.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
    assert serious_faults(phone) == []


def test_touch_moves_the_handle_and_projector_mode_enlarges_type(visit):
    phone = visit("", viewport={"width": 390, "height": 800}, has_touch=True)
    phone.get_by_role("slider").scroll_into_view_if_needed()
    phone.touchscreen.tap(*point(phone.get_by_role("slider"), 0.02))
    expect(phone.locator("output")).to_have_text("ε = 0 of 255")

    plain, large = (visit(path).locator("output").bounding_box()["height"] for path in ("digits", "digits?projector=1"))
    assert large > 1.2 * plain
    phone = visit("digits?projector=1", viewport={"width": 390, "height": 800})
    assert phone.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 390
