"""Shards in Ray actors, each on the node whose disk holds it. Ray places them, and restarts them."""

import os
import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..catalogue.shards import Layout, shard_folder
from ..errors import LookalikeError
from ..indexing.ray_session import extend_path, first_line, plugin_folders, ray_session
from ..progress import Progress
from ..version import __version__
from .calls import Link
from .parts import Part, Reply, Request, away

_THREADS = 8
_LOOK_SECONDS = 2
"""A reply that takes so long may be waiting for a node that has gone."""


class Setting(NamedTuple):
    """What an actor takes over from the driver."""

    version: str
    folders: list[str]
    plugins: str

    @classmethod
    def here(cls) -> "Setting":
        plugins = filter(None, os.environ.get("LOOKALIKE_PLUGINS", "").split(os.pathsep))
        return cls(__version__, plugin_folders(), os.pathsep.join(map(os.path.abspath, plugins)))

    def adopt(self) -> None:
        extend_path(self.folders)
        os.environ |= {"LOOKALIKE_PLUGINS": self.plugins, "LOOKALIKE_STANDALONE": "1"}  # See kernels.py.

    def check(self, name: str) -> None:
        if self.version != __version__:
            raise LookalikeError(
                f"{name} has Lookalike {__version__} and not {self.version}; install the same there."
            )


def shard_name(layout: Layout, place: int) -> str:
    return f"Shard {place + 1} of {len(layout.nodes)} (on {layout.nodes[place]})"


def resource_of(node: str) -> str:
    """Ray gives each node this resource. Unlike a node's id, it is the same after the node has restarted."""
    return f"node:{node}"


def on_node(node: str) -> dict[str, Any]:
    """An actor's options. SPREAD matters where one machine runs several nodes."""
    return {"resources": {resource_of(node): 0.001}, "scheduling_strategy": "SPREAD"}


def is_up(ray: Any, node: str) -> bool:
    return any(each["Alive"] and resource_of(node) in each["Resources"] for each in ray.nodes())


class ShardSearcher:
    """The actor. Messages are pickled here, as Ray would put large arrays in its store and make them read-only."""

    def __init__(self, setting: Setting, *part: Any) -> None:
        setting.adopt()
        self._setting, self._part = setting, Part(*part)

    def answer(self, request: bytes) -> bytes:
        try:
            self._setting.check(self._part.name)
        except LookalikeError as error:
            return pickle.dumps(Reply(error, {}, set(), []))
        return pickle.dumps(self._part.answer(pickle.loads(request)), pickle.HIGHEST_PROTOCOL)

    def end(self, call: int) -> None:
        self._part.end(call)


class _Shard:
    """A `Link` to an actor, which ends with it or with this process."""

    def __init__(self, folder: Path, layout: Layout, number: int, place: int, parts: int) -> None:
        self.name, self._node, self._undo = shard_name(layout, number), layout.nodes[number], ExitStack()
        self._ray = self._undo.enter_context(ray_session(layout.address))
        # A question is not sent again, so that a search fails at once while its shard is being restarted.
        kind = self._ray.remote(
            num_cpus=0, max_restarts=-1, max_concurrency=_THREADS, enable_task_events=False
        )
        self._actor = (
            kind(ShardSearcher)
            .options(**on_node(self._node))
            .remote(Setting.here(), shard_folder(folder, number), self.name, place, parts)
        )
        self._undo.callback(self._ray.kill, self._actor)
        self._is_in_doubt = True

    def send(self, request: Request, progress: Progress) -> Callable[[], Reply]:
        if self._is_in_doubt and not is_up(self._ray, self._node):
            return lambda: self._fail("its node is not in the cluster")
        pending = self._actor.answer.remote(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
        return lambda: self._reply(pending)

    def _reply(self, pending: Any) -> Reply:
        errors = self._ray.exceptions
        while True:
            try:
                with suppress(errors.GetTimeoutError):
                    reply, self._is_in_doubt = (
                        pickle.loads(self._ray.get(pending, timeout=_LOOK_SECONDS)),
                        False,
                    )
                    return reply
            except errors.RayActorError as error:
                if error.actor_init_failed:
                    raise LookalikeError(
                        f"{self.name} cannot start; install the same Lookalike there."
                    ) from None
                return self._fail("its process has ended, and Ray is starting another")
            except errors.RayError as error:
                raise LookalikeError(
                    f"{self.name} failed: {first_line(getattr(error, 'cause', error))}"
                ) from None
            if not is_up(self._ray, self._node):
                return self._fail("its node is not in the cluster")

    def _fail(self, why: str) -> Reply:
        self._is_in_doubt = True
        raise away(self.name, why)

    def end(self, call: int) -> None:
        self._actor.end.remote(call)

    def close(self) -> None:
        self._undo.close()


def shard_links(folder: Path, layout: Layout, first: int, parts: int) -> list[Link]:
    """They take the places from `first`."""
    return [_Shard(folder, layout, number, first + number, parts) for number in range(len(layout.nodes))]
