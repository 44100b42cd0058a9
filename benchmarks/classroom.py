"""A class of real Streamlit sessions against one server on loopback. It reads peak memory from Linux's /proc."""

import asyncio
import re
import time
import zlib
from base64 import b64decode
from collections.abc import Awaitable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from advlab.photos.images import class_name, png
from advlab.photos.pixels import with_noise
from advlab.photos.samples import sample
from advlab.server.worker import FULL
from advlab.ui import upkeep
from benchmarks.common import header, row
from benchmarks.dashboard import Server, serve, streamlit_run
from benchmarks.visitor import Visitor

T = TypeVar("T")
CLASS = 30
EXPIRY_SECONDS = 3


async def timed(work: Awaitable[T]) -> tuple[T, float]:
    began = time.perf_counter()
    return await work, time.perf_counter() - began


async def arrive(server: Server, page: str, queries: Iterable[str]) -> list[Visitor]:
    return await asyncio.gather(*(Visitor(server, page, query).open() for query in queries))


async def everyone(visitors: list[Visitor], action: str) -> list:
    return await asyncio.gather(*(getattr(visitor, action)() for visitor in visitors))


def picture(number: int) -> Image.Image:
    return with_noise(sample("cat"), 2, seed=number)


async def with_uploads(server: Server, numbers: range, more: str = "") -> list[Visitor]:
    visitors = await arrive(server, "stop_sign", (f"target={400 + number}{more}" for number in numbers))
    await asyncio.gather(*(visitor.upload(png(picture(n))) for visitor, n in zip(visitors, numbers, strict=True)))
    return visitors


async def digits_controls(server: Server, until: asyncio.Future) -> list[float]:
    visitor, waits = await Visitor(server, "digits", "chapter=natural").open(), []
    while not until.done() and len(waits) < 100:
        waits.append((await timed(visitor.slide(len(waits))))[1])
        await asyncio.sleep(0.5)
    await visitor.close()
    return waits


async def own_pictures(server: Server) -> None:
    numbers = range(CLASS)
    visitors = await with_uploads(server, numbers)
    await visitors[0].attack()
    in_turn = sum([(await timed(visitor.attack()))[1] for visitor in visitors])
    verdicts, together = await timed(everyone(visitors, "attack"))
    own = sum(
        f"“{class_name(400 + n)}”" in verdict and zlib.decompress(b64decode(visitor.original)) == picture(n).tobytes()
        for n, visitor, verdict in zip(numbers, visitors, verdicts, strict=True)
    )
    row(
        f"{CLASS} visitors, own uploads and targets, 10 steps",
        f"{own} got their own result; the last after {together:.1f} s, {together / in_turn:.2f} of "
        f"{in_turn:.1f} s one after another",
    )
    busy = asyncio.ensure_future(everyone(visitors, "attack"))
    waits = await digits_controls(server, busy)
    row(
        "Meanwhile, moving the heatmap's ε", f"95th percentile {np.quantile(waits, 0.95):.2f} s over {len(waits)} moves"
    )
    await everyone(visitors, "close")


async def demonstration(server: Server) -> None:
    (single,) = await arrive(server, "stop_sign", ["target=807"])
    one = (await timed(single.attack()))[1]
    visitors = await arrive(server, "stop_sign", [""] * CLASS)
    verdicts, together = await timed(everyone(visitors, "attack"))
    fooled = sum("“sombrero”" in verdict for verdict in verdicts)
    row(
        f"{CLASS} visitors on the default demonstration",
        f"{fooled} sombreros in {together:.2f} s, {together / one:.1f} times one run",
    )
    await everyone([single, *visitors], "close")


async def short_among_long(server: Server) -> None:
    (short,), long = await with_uploads(server, range(1)), await with_uploads(server, range(5), "&steps=200")
    alone = (await timed(short.attack()))[1]
    busy = asyncio.ensure_future(everyone(long, "attack"))
    await asyncio.sleep(1)
    among = (await timed(short.attack()))[1]
    row("10 steps among five runs of 200", f"{among:.2f} s, {among / alone:.1f} times its time alone")
    await busy
    await everyone([short, *long], "close")


async def come_and_go(server: Server) -> None:
    sizes = []
    for first in range(0, 300, CLASS):
        visitors = await with_uploads(server, range(first, first + CLASS))
        await everyone(visitors, "attack")
        await everyone(visitors, "close")
        if first in (0, 300 - CLASS):
            await asyncio.sleep(EXPIRY_SECONDS + 1)
            await everyone(await arrive(server, "", [""]), "close")  # Streamlit expires sessions on the next change.
            await asyncio.sleep(upkeep.COLLECTION_SECONDS + 2)
            sizes.append(server.megabytes())
    row(
        "Memory after 30 visitors have left; after 300",
        f"{sizes[0]:.0f} MB; {sizes[1]:.0f} MB ({sizes[1] / sizes[0] - 1:+.1%})",
    )


async def crowd(server: Server) -> None:
    visitors = await arrive(server, "stop_sign", (f"target={number}" for number in range(300)))
    answers, seconds = await timed(everyone(visitors, "attack"))
    served, refused = sum(" says " in answer for answer in answers), answers.count(FULL)
    row(
        "300 at once",
        f"{served} served, {refused} told that the queue is full, {300 - served - refused} other; {seconds:.0f} s",
    )
    await everyone(visitors, "close")


async def every_network(server: Server) -> None:
    everything = "&step=transfer&witnesses=resnet34,resnet50,vgg16,deit_tiny&network="
    names = ["resnet34", "resnet50", "vgg16", "deit_tiny", "resnet34&also=resnet50,deit_tiny"]
    visitors = [
        v
        for n, name in enumerate(names)
        for v in await with_uploads(server, range(6 * n, 6 * n + 6), everything + name)
    ]
    served = sum(" says " in answer for answer in await everyone(visitors, "attack"))
    row(f"{CLASS} visitors attacking and asking all four networks", f"{served} served")
    await everyone(visitors, "close")


async def digits_alone(server: Server) -> None:
    chapters = [
        "model",
        "one&method=optimal&target=8",
        "all&guess=skip&up_to=100&classic=1",
        "natural",
        "target",
        "why",
    ]
    visitors = await arrive(
        server, "digits", (f"epsilon={n}&digit={n}&chapter={chapters[n % 6]}" for n in range(CLASS))
    )
    await everyone(visitors, "close")


async def main() -> None:
    header("Scenario", "Measured")
    servers = {
        "digits alone": [digits_alone],
        "ResNet-34 alone": [own_pictures, demonstration, short_among_long],
        "300 visitors in turn, then at once": [come_and_go, crowd],
        "every network": [every_network],
    }
    for name, scenarios in servers.items():
        with serve([*streamlit_run("app.py"), f"--server.disconnectedSessionTTL={EXPIRY_SECONDS}"]) as server:
            for scenario in scenarios:
                await asyncio.wait_for(scenario(server), 900)
            kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
            row(f"Peak memory, {name}", f"{int(kibibytes) * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    asyncio.run(main())
