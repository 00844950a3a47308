"""How often a run commits."""

from types import SimpleNamespace

from lookalike.indexing import pacing
from lookalike.indexing.batch import Outcome


def sizes(monkeypatch, count, seconds_apart, frames=1):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def batches():
        for number in range(count):
            clock.now += seconds_apart
            yield [Outcome(str(number), frames={frame: {} for frame in range(frames)})]

    committed = list(pacing.paced(batches()))
    assert [each.path for batch in committed for each in batch] == list(map(str, range(count)))
    return list(map(len, committed))


def test_a_run_commits_at_once_and_then_every_two_seconds(monkeypatch):
    committed = sizes(monkeypatch, 100, 0.25)
    assert committed[:4] == [1, 1, 1, 1] and committed[-5:-1] == [8] * 4 and max(committed) == 8


def test_few_frames_wait_in_memory(monkeypatch):
    assert max(sizes(monkeypatch, 100, 0.25, frames=1000)) == 2
