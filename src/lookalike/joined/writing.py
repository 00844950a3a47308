"""Indexing into shards. Each actor walks the source and runs an ordinary job on its share; only reports come back."""

import logging
import os
import secrets
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import storage
from ..advice import Advice
from ..catalogue.database import FILE_NAME
from ..catalogue.shards import Layout, Share, shard_folder
from ..errors import IndexAway, LookalikeError, require
from ..indexing.corrections import Corrections
from ..indexing.job import Job
from ..indexing.ray_session import first_line, ray_session
from ..indexing.report import Report
from ..metadata.tables import TableOptions, TableReport, read_table
from ..metadata.tables.keys import NoKey
from ..metadata.tables.loading import Mention
from ..progress import Progress
from .shards import Setting, is_up, on_node, resource_of, shard_name
from .writer import Run, Setup, ShardWriter

MAX_SHARDS = 1024
_RESTARTS = 20
"""Finite, in case it is the work itself that kills the actor."""
_LOOK_SECONDS, _LAST_NEWS_SECONDS, _PLACING_SECONDS = 0.25, 10, 60


def add_to_shards(folder: Path, shards: int | None, job: Job, run: Run, progress: Progress) -> Report:
    layout = Layout.read(folder)
    _check(folder, layout, shards, job)
    address = job.ray or (layout.address if layout else "")
    # Ray prints news of its nodes to standard output, which is for results.
    with redirect_stdout(sys.stderr), ray_session(address) as ray, ExitStack() as undo:
        layout = layout or Layout(address, _placed(ray, shards or 1), secrets.token_hex(32))
        layout = layout._replace(address=address)
        layout.write(folder)
        writers = _Writers(ray, folder, layout, job, progress, undo)
        setups: list[Setup | None] = writers.ask("prepare", [()] * len(layout.nodes))
        # A shard that was lost, or was away from the start, must not fall back on the defaults.
        model = next((each for each in setups if each and each.methods), None)
        is_new = [bool(model and each and not each.methods) for each in setups]
        if any(is_new):
            writers.ask("prepare", [(model,)] * len(setups))
        own = replace(
            job,
            folders=list(map(storage.absolute, job.folders)),
            paths=None if job.paths is None else list(map(storage.absolute, job.paths)),
            ray=None,
            table=None,
        )
        asked = [
            (run, replace(own, workers=job.workers or cores), setup.last_id if setup else 0)
            for cores, setup in zip(writers.cores, setups, strict=True)
        ]
        report = _together(writers.ask("add", asked))
        for table in model.tables if model and any(is_new) else ():
            for answer in writers.ask("load", [(table,) if new else None for new in is_new], raising=False):
                if isinstance(answer, LookalikeError) and not isinstance(answer, NoKey):
                    logging.getLogger("lookalike").warning(
                        f"A shard that was made anew lacks a table: {answer}"
                    )
        if job.table:
            report.table = _load(writers, replace(job.table, path=storage.absolute(job.table.path)))
        writers.check_all_done()
        return report


def _check(folder: Path, layout: Layout | None, shards: int | None, job: Job) -> None:
    require(shards is None or 1 <= shards <= MAX_SHARDS, f"Use 1 to {MAX_SHARDS:,} shards.")
    if layout:
        count = len(layout.nodes)
        require(
            shards in (None, count), f"The index has {count} shards; for {shards}, make another with --index."
        )
    else:
        require(bool(job.ray), "Shards lie on the nodes of a Ray cluster; give its address with --ray.")
        require(
            not storage.lexists(str(folder / FILE_NAME)),
            f"{folder} is an index without shards; choose another --index.",
        )
        require(bool(job.folders) or job.paths is not None, "Give a folder to index.")
    require(":" not in (job.device or ""), "With --ray, use --device cuda; Ray gives out the GPUs.")
    if job.table:
        read_table(job.table)  # One that cannot be read stops the run before it starts.
    if not layout:  # A mistake must not leave an index behind.
        replace(job, ray="", device=None, table=None).check(folder, None)


def _placed(ray: Any, shards: int) -> list[str]:
    """Each shard's node, as Ray spreads them over those that have cores."""
    from ray.util import placement_group, placement_group_table, remove_placement_group

    group = placement_group([{"CPU": 0.001}] * shards, strategy="SPREAD")
    try:
        if not group.wait(_PLACING_SECONDS):
            raise LookalikeError(
                "The Ray cluster has no free core to place a shard on; try again when it has."
            )
        nodes = placement_group_table(group)["bundles_to_node_id"]
        addresses = {each["NodeID"]: each["NodeManagerAddress"] for each in ray.nodes()}
        return [addresses[nodes[place]] for place in range(shards)]
    finally:
        remove_placement_group(group)


class _Writers:
    def __init__(
        self, ray: Any, folder: Path, layout: Layout, job: Job, progress: Progress, undo: ExitStack
    ) -> None:
        self._ray, self._layout, self._progress, self._undo = ray, layout, progress, undo
        self._told, self._steps = set[str](), defaultdict[str, dict[int, tuple[int, int | None]]](dict)
        self._actors: dict[int, Any] = {}
        self._away: list[int] = []
        self.cores: list[int] = []
        kind = ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS, max_concurrency=2)(ShardWriter)
        for place, node in enumerate(layout.nodes):
            own = [
                each["Resources"]
                for each in ray.nodes()
                if each["Alive"] and resource_of(node) in each["Resources"]
            ]
            cores, gpus = (
                sum(each.get(name, 0) for each in own) / layout.nodes.count(node) for name in ("CPU", "GPU")
            )
            self.cores.append(max(1, int(cores)))
            # It claims no core, so that one which has finished keeps no other from being restarted.
            options = on_node(node) | {"num_cpus": 0, "num_gpus": min(1, gpus) if job.device == "cuda" else 0}
            share = Share(place, len(layout.nodes))
            self._actors[place] = actor = kind.options(**options).remote(
                Setting.here(),
                shard_name(layout, place),
                shard_folder(folder, place),
                share,
                layout.secret,
                os.getcwd(),
            )
            undo.callback(ray.kill, actor)

    def ask(
        self, method: str, arguments: Sequence[tuple[Any, ...] | None], raising: bool = True
    ) -> list[Any]:
        """Each shard's answer, or None if it has no arguments or its node is away. The others go on without it."""
        asked = {
            place: own for place, own in enumerate(arguments) if own is not None and place not in self._away
        }
        pending = {getattr(self._actors[place], method).remote(*own): place for place, own in asked.items()}
        for each in pending:  # Or Ray would say of a stopped run that it will be tried again.
            self._undo.callback(self._ray.cancel, each)
        answers, asking = dict[int, Any](), dict[int, Any]()
        while pending:
            ready, _ = self._ray.wait(list(pending), num_returns=len(pending), timeout=_LOOK_SECONDS)
            for each in ready:
                place = pending.pop(each)
                answers[place] = self._answer(place, each)
            if not any(
                is_up(self._ray, node) for node in {self._layout.nodes[place] for place in pending.values()}
            ):
                self._away += pending.values()
                pending = {}
            asking = self._hear(asking, list(pending.values()))
        for place in answers:
            with suppress(self._ray.exceptions.RayError):  # Its node may have gone since.
                self._tell(
                    place, self._ray.get(self._actors[place].news.remote(), timeout=_LAST_NEWS_SECONDS)
                )
        for answer in answers.values():
            if raising and isinstance(answer, LookalikeError):
                raise answer
        return [answers.get(place) for place in self._actors]

    def _answer(self, place: int, pending: Any) -> Any:
        try:
            return self._ray.get(pending)
        except self._ray.exceptions.RayError as error:
            cause = first_line(getattr(error, "cause", None) or error)
            raise LookalikeError(
                f"{shard_name(self._layout, place)} failed: {cause} Run the command again to go on."
            ) from None

    def _hear(self, asking: dict[int, Any], places: list[int]) -> dict[int, Any]:
        """Pass on the news that has come, and ask for more. One that is being restarted must not hold this up."""
        for place, pending in list(asking.items()):
            if self._ray.wait([pending], timeout=0)[0]:
                with suppress(self._ray.exceptions.RayError):
                    self._tell(place, self._ray.get(asking.pop(place)))
        return {place: asking.get(place) or self._actors[place].news.remote() for place in places}

    def _tell(
        self, place: int, news: tuple[dict[str, tuple[int, int | None]], list[tuple[int, str]]]
    ) -> None:
        for step, counts in news[0].items():
            if self._steps[step].get(place) != counts:
                self._steps[step][place] = counts
                done, totals = zip(*self._steps[step].values(), strict=True)
                self._progress(step, sum(done), None if None in totals else sum(totals))
        for level, message in news[1]:
            if message not in self._told:
                self._told.add(message)
                logging.getLogger("lookalike").log(level, message)

    def check_all_done(self) -> None:
        for place in self._away:
            cause = f"{shard_name(self._layout, place)} is away: its node is not in the cluster"
            raise IndexAway(
                Advice.of(cause, "command", "the others are up to date; run this again when it is back")
            )


def _together(own: Sequence[Report | None]) -> Report:
    reports = [each for each in own if each]
    counts = "added", "updated", "unchanged", "missing", "pruned"
    kept = [correction for each in reports for correction in each.kept_corrections or ()]
    return Report(
        **dict[str, Any]({name: sum(getattr(each, name) for each in reports) for name in counts}),
        skipped=sorted({skip for each in reports for skip in each.skipped}, key=lambda skip: skip.path),
        offline=sorted({folder for each in reports for folder in each.offline}),
        videos_passed_over=sum(each.videos_passed_over or 0 for each in reports) or None,
        containers_passed_over=max((each.containers_passed_over or 0 for each in reports), default=0) or None,
        kept_corrections=Corrections(kept) if kept else None,
    )


def _load(writers: _Writers, table: TableOptions) -> TableReport | None:
    """All shards match rows by one column. A row is unmatched only if it is in every shard."""
    answers = writers.ask("load", [(table,)] * len(writers.cores), raising=False)
    reports = [each for each in answers if isinstance(each, TableReport)]
    for error in (each for each in answers if isinstance(each, LookalikeError)):
        if not (reports and isinstance(error, NoKey)):  # A shard may have none of the table's pictures.
            raise type(error)(f"{error} The images are indexed; the table is not loaded.")
    if not reports:
        return None
    best = max(reports, key=lambda each: each.images)
    if not table.key and any(each.key != best.key for each in reports):
        return _load(writers, replace(table, key=best.key))

    def rows(name: str, combine: Callable[..., set[Any]]) -> list[Mention]:
        own = [{tuple(row.items()) for row in getattr(each, name)} for each in reports]
        return list(map(dict, sorted(combine(*own))))

    return replace(
        best,
        images=sum(each.images for each in reports),
        unmatched=rows("unmatched", set.intersection),
        ambiguous=rows("ambiguous", set.union),
        conflicting=rows("conflicting", set.union),
    )
