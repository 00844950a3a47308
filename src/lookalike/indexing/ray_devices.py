"""Networks on a Ray cluster's devices: an actor for each, fed by workers on its own node."""

import itertools
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable
from ..networks.torch_process import check_device
from .batch import Outcome, Task
from .device_pool import DevicePool, device_slots
from .pool import pickle_descriptors
from .ray_pool import RayPool, describe_on_node
from .ray_session import extend_path, plugin_folders

_CPU_BATCH, _GPU_BATCH = 64, 1024


class Allocation(NamedTuple):
    """The resources of one actor."""

    node: str
    cores: int
    gpus: int


def allocations(nodes: Sequence[dict[str, Any]], device: str) -> list[Allocation]:
    """For cuda, one for each GPU, with its share of the node's cores. Otherwise, one for each node."""
    found = []
    for node in (each for each in nodes if each["Alive"]):
        cores, gpus = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
        if device == "cuda":
            found += [Allocation(node["NodeID"], cores // gpus, 1) for _ in range(gpus)]
        elif cores:
            found.append(Allocation(node["NodeID"], cores, 0))
    return found


class _Actor:
    """Keeps the networks on its device between batches. Its methods return why they failed, if they do."""

    def start(self, pickled: bytes, folders: list[str], device: str, workers: int) -> list[Outcome] | str:
        extend_path(folders)
        try:
            check_device(device)
            self._descriptors = pickle.loads(pickled)
            self._pool = DevicePool(self._descriptors, workers, device)
        except (LookalikeError, ImportError) as error:
            return str(error)
        return []

    def describe(self, request: bytes) -> list[Outcome] | str:
        return describe_on_node(request, lambda: (self._descriptors, self._pool))


class RayDevicePool(RayPool):
    def __init__(self, descriptors: Sequence[Descriptor], address: str, device: str) -> None:
        super().__init__(descriptors, address)
        self._device, self._slots = device, set(device_slots(descriptors, device))
        if not allocations(self._ray.nodes(), device):
            self.close()
            raise ModelUnavailable(f"No node of the Ray cluster has a {device} device; leave out --device.")

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        """Tasks go to every node until one needs a network; the actors take that one and the rest."""
        first: list[Task] = []

        def without_networks() -> Iterator[Task]:
            for task in tasks:
                if self._slots.intersection(task.wanted):
                    first.append(task)
                    return
                yield task

        for outcomes in super().run(without_networks(), total):
            total -= len(outcomes)
            yield outcomes
        if first:
            actors = {
                self._actor(allocation): allocation
                for allocation in allocations(self._ray.nodes(), self._device)
            }
            try:
                yield from self._on_devices(actors, itertools.chain(first, tasks), total)
            finally:
                for actor in actors:
                    self._ray.kill(actor)

    def _actor(self, allocation: Allocation) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(allocation.node, soft=False)
        options = {"num_cpus": allocation.cores, "num_gpus": allocation.gpus, "scheduling_strategy": there}
        return self._ray.remote(**options)(_Actor).remote()

    def _on_devices(
        self, actors: dict[Any, Allocation], tasks: Iterator[Task], total: int
    ) -> Iterator[list[Outcome]]:
        """An actor gets work only once it has started, so a GPU that another job holds delays nothing."""
        arguments = pickle_descriptors(self._descriptors), plugin_folders(), self._device
        pending: dict[Any, tuple[Any, list[Task]]] = {
            actor.start.remote(*arguments, max(1, allocation.cores)): (actor, [])
            for actor, allocation in actors.items()
        }
        idle: list[Any] = []
        waiting = list(itertools.islice(tasks, 1))
        most = _CPU_BATCH if self._device == "cpu" else _GPU_BATCH
        while waiting or any(batch for _, batch in pending.values()):
            if not pending:
                raise LookalikeError(
                    "Ray lost every node that has the device. Run the command again to go on."
                )
            (done,), _ = self._ray.wait(list(pending))
            actor, batch = pending.pop(done)
            try:
                answer = self._ray.get(done)
            except self._ray.exceptions.RayError:  # Its node is lost; the others take its files.
                answer, waiting, total = [], waiting + batch, total + len(batch)
                idle = [each for each in idle if each is not actor]
            else:
                # Two batches at first, so that the next is always there.
                idle += [actor] if batch else [actor, actor]
            if isinstance(answer, str):
                raise LookalikeError(f"A Ray node cannot do the work: {answer.rstrip('.')}.")
            while idle and waiting:
                size = min(most, max(8, total // (2 * len(actors))))
                waiting += itertools.islice(tasks, max(0, size + 1 - len(waiting)))
                batch, waiting, actor = waiting[:size], waiting[size:], idle.pop()
                total -= len(batch)
                pending[actor.describe.remote(self._request(batch))] = actor, batch
            if answer:
                yield answer
