import re

from playwright.sync_api import expect

from benchmarks.dashboard import settle
from tests.browser.actions import choose, download, drag, go_to, point, press, verdict


def test_defend_then_adapt(visit):
    page = visit("stop_sign")
    press(page, "Attack")
    verdict(page).to_contain_text("Fooled")
    go_to(page, "Defences")
    press(page, "Use my own attack")
    expect(page.get_by_text("from the stop-sign lab")).to_be_visible()
    expect(page.get_by_text("JPEG brings back “street sign”")).to_be_visible()
    press(page, "Let the attacker adapt")
    verdict(page).to_contain_text("Fooled: ResNet-34 behind JPEG says “sombrero”")


def test_training_a_digit_model(visit):
    page = visit("defences?chapter=proof&robust_epsilon=12")
    expect(page.get_by_text("Press “Train”")).to_be_visible()
    press(page, "Train")
    expect(page.get_by_role("row", name="Defended").get_by_role("cell").last).to_have_text(re.compile(r"7\d\.\d%"))


def test_place_train_and_move_a_sticker(visit):
    page = visit("sticker?step=train&steps=20&target=859")
    board = page.locator(".placer")
    drag(page, point(page.locator(".sticker"), 0.5), point(board, 0.3, 0.3))
    expect(page).to_have_url(re.compile(r"x=0\.[23]"))
    settle(page)
    drag(page, point(page.locator(".handle"), 0.5), point(board, 0.5, 0.5))
    expect(page).to_have_url(re.compile(r"area=0\.1[5-7]"))
    settle(page)
    press(page, "Train")
    verdict(page).to_contain_text("Fooled")

    press(page, "Move it about")
    expect(page.get_by_text("Drag it about")).to_be_visible()
    settle(page)
    drag(page, point(page.locator(".sticker"), 0.5), point(board, 0.72, 0.6))
    expect(page).to_have_url(re.compile(r"x=0\.7"))
    verdict(page).to_contain_text("toaster")
    expect(page.get_by_text(re.compile("a plain sticker.*street sign"))).to_be_visible()
    page.locator(".sticker").press("ArrowLeft")
    expect(page).to_have_url(re.compile(r"x=0\.6"))
    choose(page, "3 Print it")
    assert download(page, "Download the page (PDF)").startswith(b"%PDF")


def test_a_challenge_hides_the_best_until_tried_and_the_browser_remembers(visit):
    page = visit("challenges?method=fgsm&digit_epsilon=25")
    expect(page.get_by_role("row", name="Flip a digit")).to_contain_text("hidden")
    press(page, "Check")
    verdict(page).to_contain_text("Solved with 25")
    choose(page, "5 A toaster at ε = 1")
    press(page, "Check")
    expect(page.get_by_role("row", name="A toaster")).to_contain_text("best known")
    page.reload()
    expect(page.get_by_role("row", name="Flip a digit")).to_contain_text("25 grey levels")
    assert "Flip a digit,25 grey levels,19 (provably best)" in download(page, "Download your report").decode()
