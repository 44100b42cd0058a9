"""A job that repeats the same work gives memory back only once it has outgrown its first round."""

from types import SimpleNamespace

import psutil

from advlab import heap


def test_memory_is_returned_beyond_the_first_round_s_need_and_not_at_every_step(monkeypatch):
    memory, trimmed_at = SimpleNamespace(rss=0, held=500 * 10**6), []

    def trim():
        trimmed_at.append(memory.rss // 10**6)
        memory.rss = memory.held

    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: memory)
    monkeypatch.setattr(heap, "return_freed_memory", trim)
    trimmer = heap.Trimmer()
    for held, sizes in [(500, [550, 600]), (500, [590, 601, 560]), (700, [750, 790, 780])]:
        memory.held = held * 10**6
        for size in sizes:
            memory.rss = size * 10**6
            trimmer.check()
        trimmer.trim()
    assert trimmed_at == [600, 601, 560, 750, 780]
