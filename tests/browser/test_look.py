"""Every view at the back of a hall and in a student's hand, in light and dark."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import segno
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

from advlab import photos
from advlab.photos.images import png
from advlab.ui.core.fields import Choice
from benchmarks.dashboard import settle
from tests.browser.actions import PHONE, canvas_bytes, choose, download, point, press, touch, upload, verdict
from tests.browser.controls import LINKS

RESULT, HANDLE, CHART, SLIDER = ".result canvas", ".transport input", ".stPlotlyChart", ".st-key-bench_stage .stSlider"
CARD, FIGURES, START = ".lab-card img", ".lab-figures", "[class*=st-key-start-] button"
# Each view's image and main control, and whatever else the lesson points at on the projector.
VIEWS = {
    "": (RESULT, HANDLE),
    "stop_sign?step=look": (CARD, ".stFileUploader"),
    "stop_sign?step=noise": (CARD, SLIDER, "text=Just show me"),
    "stop_sign?step=noise&guess=skip": (CARD, SLIDER),
    "stop_sign?step=attack": (RESULT, START, ".original canvas", ".magnifier", ".wipe", HANDLE),
    "stop_sign?step=transfer": (RESULT, START, "text=Make it transfer"),
    "stop_sign?step=send": (FIGURES, START),
    "playground?chapter=attack": (".plane", SLIDER, ".close-up", ".marks"),
    "playground?chapter=train": (".plane", START, SLIDER),
    "digits?chapter=model": (CARD, ".gallery", "[alt='Weights for 9']"),
    "digits?chapter=one": (RESULT, HANDLE, ".lab-bar:has-text('Random changes')"),
    "digits?draw=1": (".pad canvas", ".pad button"),
    "digits?chapter=all": (FIGURES, "text=Only its sign >> nth=-1"),
    "digits?chapter=all&guess=skip": (CHART, SLIDER),
    "digits?chapter=natural": (".heatmap", SLIDER, FIGURES),
    "digits?chapter=target": (FIGURES, SLIDER),
    "digits?chapter=why": (CHART, ".stNumberInput"),
    "defences?chapter=adapt": (CARD, START, RESULT),
    "defences?chapter=network": (CHART, "text=Almost none"),
    "defences?chapter=network&part=widening": (CHART, SLIDER),
    "defences?chapter=network&part=linear": (CHART, SLIDER),
    "defences?chapter=network&part=smoothing": (CARD, SLIDER),
    "defences?chapter=network&part=map": (".scatter", SLIDER),
    "digits?chapter=backdoor": (FIGURES, START, ".pad canvas"),
    "stop_sign?step=inside": (RESULT, START, "text=Far less"),
    "defences?chapter=scores": (FIGURES, START, ".lab-table"),
    "defences?chapter=detector&photo_epsilon=4": (CHART, SLIDER),
    "defences?chapter=proof": (CHART, START, SLIDER),
    "defences?chapter=deeper": (CARD, SLIDER, ".lab-table"),
    "sticker?step=move": (".backdrop", ".sticker"),
    "sticker?step=train": (RESULT, START),
    "sticker?step=print": (FIGURES, "text=Download the page"),
    "beyond?chapter=detector": (RESULT, "text=Try it yourself", HANDLE),
    "beyond?chapter=assistant": (RESULT, "text=Try it yourself", HANDLE),
    "beyond?chapter=assistant&assistant=note": (".backdrop", START),
    "evaluate": (FIGURES, START),
    "class": (".stTextInput", ".stFormSubmitButton", "text=Open a room"),
    **{f"challenges?challenge={name}": (FIGURES, START) for name in ("flip", "eight", "pixels", "robust")},
    **{f"challenges?challenge={name}": (RESULT, START) for name in ("toaster", "witness", "jpeg", "shortest")},
}
OUR_MARKUP = {"include": ['.stHtml, [data-testid="stBidiComponentIsolated"]']}


def in_view(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector).first, selector).to_be_in_viewport(ratio=0.99)


def faults(page, **options):
    found = Axe().run(page, **options).response["violations"]
    serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
    return [(fault["id"], node["html"][:150], node["failureSummary"]) for fault in serious for node in fault["nodes"]]


def test_every_chapter_is_among_the_views():
    for path, link in LINKS.items():
        if path == "class":  # Its chapters need a room, and are in test_class.py.
            continue
        for name, field in link.fields().items():
            if name in ("step", "chapter", "challenge") and isinstance(field, Choice):
                assert all(any(view.startswith(f"{path}?{name}={one}") for view in VIEWS) for one in field.titles)


@pytest.mark.long
@pytest.mark.parametrize("path", VIEWS)
def test_the_image_the_verdict_and_the_main_control_are_on_screen_and_readable(visit, path):
    page = visit(f"{path}{'&' if '?' in path else '?'}projector=1", has_touch=True)
    in_view(page, ".lab-verdict", *VIEWS[path])
    assert faults(page, context=OUR_MARKUP) == []
    assert faults(page, options={"runOnly": ["color-contrast"]}) == []
    lines = [page.locator(f".st-key-{line}") for line in ("top", "chapters")]
    assert all(line.bounding_box()["height"] < 52 for line in lines)

    page.emulate_media(color_scheme="dark")
    choose(page, "Projector")
    page.set_viewport_size(PHONE["viewport"])
    expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
    in_view(page, ".lab-verdict", *VIEWS[path][:2], ".st-key-navigation [class*=_open] a")
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollWidth <= 390")
    assert all(line.bounding_box()["height"] < 52 for line in lines)
    settle(page)  # Streamlit fades a page while it runs again, as after a change of theme.
    assert faults(page, options={"runOnly": ["color-contrast"]}) == []


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_stop_of_the_tab_key_has_a_mark_of_three_to_one(visit, scheme):
    def luminance(image):
        values = np.asarray(image.convert("RGB")) / 255
        return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92) @ [0.2126, 0.7152, 0.0722]

    page = visit("stop_sign", color_scheme=scheme, reduced_motion="reduce")
    shot = lambda: luminance(Image.open(BytesIO(page.screenshot(animations="disabled")))) + 0.05  # noqa: E731
    before, unmarked = shot(), []
    page.get_by_role("link", name="Challenges").first.focus()
    for _ in range(14):
        page.keyboard.press("Tab")
        after = shot()
        if np.count_nonzero(np.maximum(after / before, before / after) >= 3) < 100:
            unmarked.append(page.evaluate("document.activeElement.outerHTML.slice(0, 200)"))
    assert unmarked == []


@pytest.mark.long
def test_the_transformer_s_row_is_on_the_projector_and_the_clear_button_is_never_covered(visit):
    page = visit("stop_sign?step=transfer&steps=2&witnesses=resnet50,deit_tiny&projector=1")
    press(page, "Attack")
    in_view(page, "tr:has-text('DeiT')")
    for projector in (0, 1):
        page = visit(f"digits?draw=1&projector={projector}")
        for width in (1280, 1024, 901, 700):
            page.set_viewport_size({"width": width, "height": 720})
            page.get_by_role("button", name="Clear").click(trial=True)


@pytest.mark.long
def test_on_a_phone_a_swipe_on_a_chart_scrolls_formulas_fit_and_an_upload_comes_into_view(visit):
    page = visit("digits?chapter=why", **PHONE)
    x, y = point(page.locator(CHART), 0.5, 0.7)
    touch(page, *([(x, y - 15 * step)] for step in range(12)))
    page.wait_for_function("document.querySelector('[data-testid=stMain]').scrollTop > 50")
    for fold in page.locator("summary").all():
        fold.click()
    expect(page.locator(".katex-display").last).to_be_visible()
    overflows = page.locator(".katex-display").evaluate_all("all => all.map(one => one.scrollWidth - one.clientWidth)")
    assert max(overflows) <= 2 < len(overflows)

    page = visit("stop_sign", **PHONE)
    page.locator(".stNumberInput").first.evaluate("box => box.scrollIntoView()")
    upload(page, png(photos.sample("coffee")))
    in_view(page, RESULT, START)


def test_home_plays_its_recording_touch_moves_the_handle_and_projector_mode_enlarges_type(visit):
    phone = visit("", **PHONE)
    expect(phone.locator("output").first).to_have_text("Step 10 of 10")
    expect(phone.locator(".lab-verdict").first).to_contain_text("Fooled: ResNet-34 says “sombrero”")
    settle(phone)
    phone.touchscreen.tap(*point(phone.locator(HANDLE).first, 0.02))
    expect(phone.locator(".lab-verdict").first).to_contain_text("says “street sign”")

    plain, large = (visit(path).locator("output").bounding_box()["height"] for path in ("digits", "digits?projector=1"))
    assert large > 1.2 * plain


def test_the_code_is_large_and_short_and_says_first_who_can_open_it(visit, server):
    page = visit("digits?epsilon=5&projector=1")
    page.get_by_role("button", name="Share this view").click()
    in_view(page, ".lab-code")
    assert page.locator(".lab-code").bounding_box()["width"] > 550
    expect(page.locator(".st-key-sharing")).to_have_text(re.compile("^Only this computer"))
    shown = Image.open(BytesIO(b64decode(page.locator(".lab-code").get_attribute("src").split(",")[1])))
    truth = segno.make_qr(f"{server.url}/digits?epsilon=5", error="l").matrix
    assert np.array_equal(np.asarray(shown.convert("L"))[3:-3, 3:-3] == 0, truth)


@pytest.mark.long
def test_charts_and_the_three_images_are_saved_as_slides(visit):
    def slide(page, button):
        image = Image.open(BytesIO(download(page, button))).convert("RGB")
        assert image.size == (1920, 1080)
        assert len(image.getcolors(2**24)) > 50
        settle(page)
        return image

    page = visit("stop_sign?steps=3")
    press(page, "Attack")
    verdict(page).to_contain_text("says “")
    choose(page, "Take it home")
    figure = slide(page, "Figure: the three images")
    for left, truth in [(80, photos.sample().tobytes()), (1320, canvas_bytes(page))]:
        assert figure.crop((left, 240, left + 520, 760)).resize((224, 224), Image.Resampling.NEAREST).tobytes() == truth
    slide(page, "Figure: the curves")
    slide(visit("digits"), "Figure: the three images")
    page = visit("digits?chapter=natural")
    slide(page, "Save the figure")
    page.locator(".modebar-btn").first.evaluate("button => button.ariaLabel = 'First chart'")
    slide(page, "First chart")
    page = visit("evaluate?count=10")
    press(page, "Evaluate")
    slide(page, "Save the figure")
