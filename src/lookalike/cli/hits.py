"""A search's hits as a table, as JSON or as bare paths."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import lookalike

from .output import as_json, check_one_format, print_json, print_paths, print_table, printable


@dataclass(frozen=True)
class HitPrinter:
    fields: list[str]
    vote: str | None
    json: bool
    paths: bool
    nul: bool
    scores: bool = True

    def __post_init__(self) -> None:
        check_one_format(self.json, self.paths)

    def print_hits(self, hits: lookalike.Results) -> None:
        if self.json:
            print_json(self._records(hits))
        elif self.paths:
            print_paths((hit.path for hit in hits), self.nul)
        elif hits:
            self._print_table(hits)

    @contextmanager
    def stream(self) -> Iterator[Callable[[str, lookalike.Results], None]]:
        """A function that prints one query's answer at once. In JSON they make one list, an answer a line."""
        first = True

        def print_answer(query: str, hits: lookalike.Results) -> None:
            nonlocal first
            if self.json:
                print("[" if first else ",", as_json({"query": query, "hits": self._records(hits)}), sep="")
            else:
                if not self.paths:
                    print(("" if first else "\n") + printable(query))
                self.print_hits(hits)
            first = False
            sys.stdout.flush()

        yield print_answer
        if self.json:
            print("[]" if first else "]")

    def _records(self, hits: lookalike.Results) -> list[dict[str, Any]]:
        vote = {"vote": hits.vote(self.vote)} if self.vote else {}
        return [hit.as_dict() | vote for hit in hits]

    def _print_table(self, hits: lookalike.Results) -> None:
        fields, rows = [name for name in self.fields if name != "folder"], []
        any_matched = any(hit.words for hit in hits)
        for rank, hit in enumerate(hits, 1):
            row: dict[str, object] = {"#": rank, "score": f"{hit.score:.3f}"} if self.scores else {"#": rank}
            if hit.distance is not None:
                row["distance"] = f"{hit.distance:.4f}"
            row |= {name: f"{share:+.3f}" for name, share in (hit.contributions or {}).items()}
            remarks = hit.remarks
            if hit.matches:
                remarks.append(f"like {_query_slice(hit.matches[0])}")
            if hit.region:
                remarks.append("at {},{},{},{}".format(*hit.region))
            row["path"] = f"{hit.path}  ({'; '.join(remarks)})" if remarks else hit.path
            if any_matched:
                row["matched"] = hit.matched
            rows.append(
                [*row.values(), *("" if value is None else value for value in map(hit.value, fields))]
            )
        print_table([*row, *fields], rows)
        if self.vote:
            tally = ", ".join(f"{value} {share:.0%}" for value, share in hits.vote(self.vote).items())
            print(printable(f"Vote on {self.vote}: {tally or 'no result has a value'}"))


def _query_slice(match: dict[str, Any]) -> str:
    if "query_frame" in match:
        return f"the query's frame {match['query_frame']}"
    return os.path.basename(match.get("query", "the query"))
