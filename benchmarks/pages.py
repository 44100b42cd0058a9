"""The pages in headless Chromium, which shares this machine's cores with the server."""

import asyncio
import os
import random
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Locator, Page

from advlab import ROOT, photos
from benchmarks.common import last, row
from benchmarks.dashboard import Server, chromium, serve, settle, streamlit_run
from benchmarks.visitor import Visitor

# From the next pointerup to the frame painted after the element's text has changed, or matches a pattern.
STOPWATCH = """(element, pattern) => {
    const before = element.textContent;
    let began;
    addEventListener("pointerup", () => (began = performance.now()), { once: true, capture: true });
    (window.watches ??= []).push(new Promise((done, fail) => {
        setTimeout(() => fail(new Error("The text did not change.")), 60000);
        const watcher = new MutationObserver(() => {
            const text = element.textContent;
            if (!began || (pattern ? !text.match(pattern) : text === before)) return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
        });
        watcher.observe(element, { subtree: true, childList: true, characterData: true });
    }));
}"""
DRAG = """async (slider) => {
    const began = performance.now();
    for (let frame = 0; frame < 120; frame++) {
        slider.value = frame % (Number(slider.max) + 1);
        slider.dispatchEvent(new Event("input"));
        await new Promise(requestAnimationFrame);
    }
    return 120000 / (performance.now() - began);
}"""


def laps(page: Page) -> list[float]:
    """Wait for the page's stopwatches, and return their times in milliseconds."""
    return page.evaluate("Promise.all(window.watches.splice(0))")


def visit(browser: Browser, url: str) -> tuple[Page, list[int], list[int]]:
    """Open a page, and return it with lists that collect the sizes of the messages that it sends and receives."""
    page, sent, received = browser.new_page(viewport={"width": 1280, "height": 720}), [], []

    def listen(socket) -> None:
        socket.on("framesent", lambda data: sent.append(len(data)))
        socket.on("framereceived", lambda data: received.append(len(data)))

    page.on("websocket", listen)
    page.goto(url)
    settle(page, 1000)
    return page, sent, received


def attack(browser: Browser, url: str, steps: int) -> tuple[float, float, float]:
    """Return the milliseconds to the first frame and to the verdict, and those of the bare engine for the same run."""
    target = random.randrange(900)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(f"{url}/stop_sign?target={target}&steps={steps}")
    settle(page, 1000)
    page.locator("output").evaluate(STOPWATCH, "Step [1-9]")
    page.locator(".lab-verdict").evaluate(STOPWATCH, "^(Fooled|Not)")
    page.get_by_role("button", name="Attack").click()
    first, verdict = laps(page)
    page.close()
    return first, verdict, bare_engine(target, steps)


def bare_engine(target: int, steps: int) -> float:
    """Return the milliseconds that the page's default attack takes through the Python API."""
    time.sleep(0.5)
    network, image, began = photos.load_network(), photos.sample(), time.perf_counter()
    last(photos.pgd(network, image, target, 8, 1, steps))
    return (time.perf_counter() - began) * 1e3


def runs(browser: Browser, url: str) -> None:
    """Measure an attack on the stop-sign page: its waits, the bytes for a step, and scrubbing."""
    attack(browser, url, 2)
    found = {
        steps: np.median([attack(browser, url, steps) for _ in range(trials)], axis=0)
        for steps, trials in [(20, 7), (200, 1)]
    }
    for steps, (_, verdict, bare) in found.items():
        row(
            f"“Attack” to the verdict, {steps} steps",
            f"{verdict:.0f} ms; the bare engine {bare:.0f} ms ({verdict / bare - 1:+.0%})",
        )
    row("“Attack” to the first new frame", f"{found[20][0]:.0f} ms; one step is {found[200][2] / 200:.0f} ms")

    sizes = []
    for steps in (20, 200):
        page, sent, received = visit(browser, f"{url}/stop_sign?target={random.randrange(900)}&steps={steps}")
        received.clear()
        page.get_by_role("button", name="Attack").click()
        page.get_by_text(f"Step {steps} of {steps}").wait_for(timeout=120_000)
        settle(page, 1000)
        sizes.append(sum(received) / steps / 1e3)
    row("Sent for a step, in a run of 20; of 200", f"{sizes[0]:.0f} KB; {sizes[1]:.0f} KB")
    scrub("Scrubbing steps", page, sent)


async def without_drawing(server: Server) -> None:
    """Measure a run for a client that does not draw, which is what a browser on another device costs."""
    found = []
    for _ in range(4):
        target = random.randrange(900)
        visitor, began = await Visitor(server, "stop_sign", f"target={target}&steps=200").open(), time.perf_counter()
        await visitor.attack()
        found.append((1e3 * (time.perf_counter() - began), bare_engine(target, 200)))
        await visitor.close()
    served, bare = np.median(found[1:], axis=0)
    row(
        "200 steps to a client that does not draw",
        f"{served:.0f} ms; the bare engine {bare:.0f} ms ({served / bare - 1:+.0%})",
    )


def scrub(what: str, page: Page, sent: list[int]) -> None:
    """Drag the player's slider, print the frame rate and the messages to the server, and close the page."""
    sent.clear()
    rate = page.locator(".transport input").evaluate(DRAG)
    row(what, f"{rate:.0f} frames a second, {len(sent)} messages to the server")
    page.close()


def repaints(browser: Browser, url: str) -> None:
    """Measure the time from releasing each slider to the repaint."""

    def slider(page: Page) -> Locator:
        return page.locator('[data-testid="stSlider"]').first

    controls = [
        ("ε of one digit", "digits", lambda page: page.locator(".transport input"), "Why is so little enough?"),
        ("ε of the curves", "digits?chapter=all&guess=skip&up_to=100", slider, "the full gradient leaves"),
        ("ε of the heatmap", "digits?chapter=natural", slider, "digits are read wrongly"),
        ("noise", "stop_sign?step=noise&guess=skip", slider, "With noise of"),
        (
            "ε of the digit defences",
            "defences?chapter=proof",
            lambda page: page.locator(".stSlider").last,
            "Certified, ε",
        ),
    ]
    for name, path, control, text in controls:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(f"{url}/{path}")
        settle(page, 1500)
        found = []
        for share in np.random.default_rng(0).permutation(np.linspace(0.22, 0.95, 20)):
            # The whole main area is watched for this text to change, since Streamlit may replace its element.
            before = page.locator("p, th", has_text=text).first.text_content()
            page.locator('[data-testid="stMain"]').evaluate(STOPWATCH, f"^(?![^]*{escape(before)})")
            box = control(page).bounding_box()
            page.mouse.click(
                box["x"] + share * box["width"], box["y"] + box["height"] * (0.5 if path == "digits" else 0.7)
            )
            found += laps(page)
            settle(page, 200)
        row(
            f"Releasing {name} to the repaint",
            f"median {np.median(found):.0f} ms, 95th percentile {np.quantile(found, 0.95):.0f} ms",
        )
        page.close()


def escape(text: str) -> str:
    """Escape text for a JavaScript regular expression."""
    return "".join(letter if letter.isalnum() or letter == " " else f"\\u{ord(letter):04x}" for letter in text)


def start_up(browser: Browser) -> None:
    """Measure the time from starting the server to a usable page, beside an empty Streamlit app."""

    def seconds(script: str, path: str, ready: str) -> float:
        page, began = browser.new_page(), time.perf_counter()
        with serve(streamlit_run(script)) as server:
            page.goto(f"{server.url}/{path}")
            page.wait_for_function(ready, polling=20)
            took = time.perf_counter() - began
        page.close()
        return took

    drawn = """() => [...document.querySelectorAll('[data-testid="stBidiComponentIsolated"]')]
        .some((component) => component.shadowRoot?.querySelector("output")?.textContent)"""
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty.py")
        empty.write_text("import streamlit as st\nst.title('Empty')\n")
        trials = [
            (str(empty), "", "() => document.querySelector('h1')"),
            ("app.py", "", drawn),
            ("app.py", "digits", drawn),
        ]
        bare, home, digits = np.median([[seconds(*trial) for trial in trials] for _ in range(5)], axis=0)
    row("Process start to a usable page", f"home {home:.2f} s, digits {digits:.2f} s; an empty app {bare:.2f} s")


def cold_start(browser: Browser, folder: Path = ROOT) -> tuple[float, float]:
    """Return the seconds from starting a checkout's server to the first verdict, and that server's CPU seconds."""
    page, began = browser.new_page(), time.perf_counter()
    with serve(cwd=folder, PYTHONPATH=str(folder)) as server:
        page.goto(f"{server.url}/stop_sign?target={random.randrange(900)}")
        page.get_by_role("button", name="Attack").click(timeout=120_000)
        page.locator(".lab-verdict", has_text=re.compile("^(Fooled|Not)")).wait_for(timeout=120_000)
        found = time.perf_counter() - began, sum(server.process.cpu_times()[:2])
    page.close()
    return found


def cold_starts(browser: Browser) -> None:
    """Measure the cold start, beside that of the checkout in the environment variable BASELINE if there is one."""
    folders = [ROOT, *map(Path, filter(None, [os.environ.get("BASELINE")]))]
    found = np.median([[cold_start(browser, folder) for folder in folders] for _ in range(4)][1:], axis=0)
    for name, (seconds, work) in zip(("", ", the baseline"), found, strict=False):
        row(f"Process start to the first verdict{name}", f"{seconds:.1f} s; the server's CPU {work:.1f} s")


def after_home(browser: Browser) -> None:
    """Measure the first attack after ten seconds on the home page, beside later ones."""
    found = []
    for _ in range(3):
        with serve() as server:
            page, *_ = visit(browser, server.url)
            time.sleep(10)
            page.close()
            first, *later = (attack(browser, server.url, 10)[1] for _ in range(3))
            found.append((first, np.mean(later)))
    first, later = np.median(found, axis=0)
    row("The first “Attack” after Home", f"{first:.0f} ms; a later one {later:.0f} ms ({first / later:.2f}x)")


SCENARIOS = {
    "runs": runs,
    "dragging": lambda browser, url: scrub("Dragging ε", *visit(browser, f"{url}/digits")[:2]),
    "repaints": repaints,
    "start_up": lambda browser, _: start_up(browser),
    "cold_start": lambda browser, _: cold_starts(browser),
    "after_home": lambda browser, _: after_home(browser),
    "without_drawing": None,
}


def run(name: str) -> None:
    """Run one scenario against a fresh server."""
    with serve() as server:
        if (scenario := SCENARIOS[name]) is None:
            asyncio.run(without_drawing(server))
            return
        with chromium() as browser:
            scenario(browser, server.url)
