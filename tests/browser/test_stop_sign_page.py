import re

import pytest
from playwright.sync_api import expect

from advlab import photos
from advlab.networks import weights
from advlab.photos.images import png
from advlab.ui.core.words import probability
from benchmarks import stock
from benchmarks.dashboard import serve, settle
from tests.browser.actions import canvas_bytes, choose, download, drag, point, press, query_of, select, upload, verdict
from tests.hub import mock_hub


def stock_reading(data):
    found = stock.probabilities("resnet34", photos.read_image(data))
    return f"“{photos.class_name(found.argmax())}” ({probability(found.max())})"


def test_from_a_cold_deep_link_to_a_png_that_fools_stock_torchvision(visit):
    with serve() as cold:
        page = visit("stop_sign?target=808&epsilon=8&steps=10", cold)
        verdict(page).to_contain_text("street sign")
        expect(page.get_by_role("button", name="Attack")).to_have_count(1)
        expect(page.get_by_role("button", name="Download PNG")).to_be_disabled()
        page.get_by_role("slider", name="Budget").press("ArrowLeft")
        expect(page).to_have_url(re.compile("epsilon=7"))
        upload(page, png(photos.sample("coffee")), "**COFFEE** <i>.JPG")
        verdict(page).to_contain_text("espresso")

        press(page, "Attack")
        verdict(page).to_contain_text("Fooled")
        data = download(page)
        assert "sombrero" in stock_reading(data)
        assert photos.change_size(photos.sample("coffee"), photos.read_image(data)).largest == 7
        assert photos.read_image(data).tobytes() == canvas_bytes(page)

        upload(page, data)
        verdict(page).to_have_text(re.compile(f"^ResNet-34 says {re.escape(stock_reading(data))}"))
        assert photos.read_image(data).tobytes() == canvas_bytes(page)


def test_scrubbing_judges_and_downloads_that_step_and_results_keep_to_their_settings(visit):
    page = visit("stop_sign")
    press(page, "Attack")
    verdict(page).to_contain_text("Fooled")
    slider = page.get_by_role("slider", name="Step", exact=True)
    drag(page, point(slider, 0.99), point(slider, 0.2), release=False)
    verdict(page).to_contain_text("Let go of the handle")
    page.mouse.up()
    verdict(page).to_contain_text("says")
    settle(page)
    data = download(page)
    assert photos.change_size(photos.sample(), photos.read_image(data)).largest == 2
    assert photos.read_image(data).tobytes() == canvas_bytes(page)
    verdict(page).to_contain_text(stock_reading(data))

    choose(page, "Where the network looks")
    expect(page.get_by_text("Grad-CAM before: street sign")).to_be_visible()
    choose(page, "Take it home")
    assert download(page, "Animation (GIF)").startswith(b"GIF")

    choose(page, "Home")
    page.get_by_role("link", name="Stop sign").first.click()
    verdict(page).to_contain_text("Fooled")
    page.get_by_role("slider", name="Budget").press("ArrowRight")
    verdict(page).to_have_text(re.compile("^ResNet-34 says “street sign”"))
    expect(page.get_by_role("button", name="Download PNG")).to_be_disabled()


def test_stop_ends_a_run_on_a_judged_step_and_nothing_jumps(visit):
    page = visit("stop_sign?steps=200&step_size=0.05&target=1")
    place = page.locator(".transport").bounding_box()
    press(page, "Attack")
    expect(page.locator("output")).to_have_text(re.compile(r"Step [1-9]"))
    assert page.locator(".transport").bounding_box() == place
    press(page, "Stop")
    stopped = int(re.search(r"\d+", page.get_by_text("Stopped after").text_content())[0])
    assert stopped < 200
    expect(page.locator("output")).to_have_text(f"Step {stopped} of 200")
    verdict(page).to_contain_text(stock_reading(download(page)))
    assert page.locator(".transport").bounding_box() == place


@pytest.mark.long
def test_a_run_goes_on_after_a_reconnect(visit):
    keep_sockets = "WebSocket = class extends WebSocket { constructor(...a) { super(...a); window.socket = this; } }"
    page = visit("stop_sign?steps=80&target=2", prepare=lambda page: page.add_init_script(keep_sockets))
    press(page, "Attack")
    expect(page.locator("output")).to_have_text(re.compile(r"Step [1-9]"))
    page.evaluate("window.old = window.socket; window.socket.close()")
    expect(page.locator("output")).to_have_text("Step 80 of 80")
    verdict(page).to_contain_text("Fooled")
    assert page.evaluate("window.old !== window.socket")


def test_a_bad_file_keeps_the_image_and_no_other_visitor_sees_it(visit):
    page = visit("stop_sign?epsilon=0")
    upload(page, png(photos.sample("coffee")))
    upload(page, png(photos.sample("cat"))[:900])
    expect(page.get_by_text("cut short")).to_be_visible()
    verdict(page).to_contain_text("espresso")
    press(page, "Attack")
    expect(page.get_by_text("raise ε to 1 or more")).to_be_visible()
    verdict(visit(page.url.split("/", 3)[3])).to_contain_text("street sign")


@pytest.mark.long
def test_the_camera(visit, sign):
    page = visit("stop_sign?step=look", permissions=["camera"])
    before = page.locator(".lab-card img").get_attribute("src")
    choose(page, "Use the camera")
    # Streamlit starts the camera again once it has measured the page, and ignores a press while there is no frame.
    with page.expect_request(lambda request: "upload_file" in request.url) as sent:
        while not sent.is_done():
            press(page, "Take Photo")
            page.wait_for_timeout(1000)
    expect(page.locator(".lab-card img")).not_to_have_attribute("src", before)

    refusing = "navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', 'NotAllowedError'))"
    refused = visit("stop_sign?step=look", prepare=lambda page: page.add_init_script(refusing))
    choose(refused, "Use the camera")
    expect(refused.get_by_text("allow that in the address bar, or upload")).to_be_visible()


@pytest.mark.long
def test_noise_and_transfer(visit):
    page = visit("stop_sign?step=transfer")
    press(page, "Attack")
    cells = page.get_by_role("row", name="ResNet-50").get_by_role("cell")
    expect(cells).to_contain_text(["right", "right", "right", "wrong"])  # Clean, noise, plain PGD, transfer.
    verdict(page).to_contain_text("Fooled: ResNet-34 says “sombrero”")

    page = visit("stop_sign?step=transfer&witnesses=resnet50&transfer=0&epsilon=8&step_size=1&steps=10")
    press(page, "Attack")
    expect(page.get_by_text("fooled 0 of 1")).to_be_visible()
    press(page, "Run the transfer attack with ε = 16, step size 2 and 20 steps")
    expect(page).to_have_url(re.compile("epsilon=16"))
    expect(page.get_by_text("fooled 1 of 1")).to_be_visible()
    expect(page.get_by_text("Plain PGD with the same budget fooled 0")).to_be_visible()
    choose(page, "2 Try noise")
    press(page, "It says the same")
    expect(page.locator(".lab-card", has_text="The control").locator(".lab-bar").first).to_contain_text("street sign")


@pytest.mark.long
def test_next_opens_transfer_on_its_own_settings_and_every_kind_of_method_gets_a_table(visit):
    page = visit("stop_sign?step=attack&attacker=fgsm&epsilon=4&target=859")
    page.get_by_role("link", name="Next:").click()
    expect(page.get_by_text("Step 0 of 20")).to_be_visible()
    assert query_of(page).keys() == {"step", "target"}
    for method, said in [("fgsm", "Plain FGSM with the same budget"), ("query&queries=10", "has no surrogate")]:
        page = visit(f"stop_sign?step=transfer&attacker={method}")
        press(page, "Attack")
        expect(page.get_by_text(said)).to_be_visible()
    expect(page.get_by_role("table").get_by_text("surrogate")).to_have_count(0)


@pytest.mark.long
def test_a_failed_download_keeps_the_settings_and_a_retry_shows_progress(visit, tmp_path):
    with (
        mock_hub(weights.fetch("deit_tiny").read_bytes()) as hub,
        serve(HF_ENDPOINT=hub.url, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path)) as cold,
    ):
        hub.fault = "refuses"
        page = visit("stop_sign?network=deit_tiny&epsilon=5", cold)
        expect(page.get_by_text("could not be downloaded")).to_be_visible()
        hub.fault = "slow"
        press(page, "Try again")
        expect(page.get_by_text(re.compile(r"Downloading DeiT-Tiny: \d+ of 23 MB"))).to_be_visible()
        hub.release.set()
        verdict(page).to_contain_text("DeiT-Tiny says")
        assert "epsilon=5" in page.url


@pytest.mark.long
def test_choosing_the_label_only_attack_drops_the_default_target_but_not_a_chosen_one(visit):
    for query, target in [("", "none"), ("?target=5", "5")]:
        page = visit(f"stop_sign{query}")
        verdict(page).to_contain_text("street sign")
        page.get_by_role("combobox", name="Method").scroll_into_view_if_needed()  # A scroll closes an open menu.
        settle(page)
        select(page, "Method", "No scores, only the label")
        settle(page)
        assert (query_of(page)["attacker"], query_of(page)["target"]) == ("label", target)
