"""An index that answers visitors: it takes what they were shown, and confirms no guess at what they were not."""

import hmac
import re
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookalike import (
    Audit,
    Clustering,
    Duplicates,
    Index,
    LookalikeError,
    Map,
    Page,
    Query,
    Results,
    UsageError,
)

from .options import MAX_ID
from .public_paths import PublicPaths, without_folders
from .recent import Recent

IDENTIFIERS = ("study", "series", "accession")
"""The fields that are shown as keyed hashes, and which a filter also finds by the plain number."""
_CONDITION = re.compile(r"(.+?)(<=|>=|!=|!~|==?|<|>|~)(.*)", re.DOTALL)
_MAX_CURSORS, _MAX_NAMESAKES = 10_000, 200


class PublicIndex(Index):
    """It overrides the calls that the routes make with a visitor's text. `PathHider` sees to their results."""

    def __init__(self, folders: list[Path], *, partial: bool) -> None:
        super().__init__(folders, partial=partial)
        self._known = "", PublicPaths(), list[str]()
        self._cursors = Recent[str]("The server no longer holds that page; start at the first.", _MAX_CURSORS)
        self._secret = secrets.token_bytes()

    def _now(self) -> tuple[str, PublicPaths, list[str]]:
        """The edition, its paths, and those of its methods and descriptors that name a model's file."""
        with suppress(LookalikeError):  # The request itself will meet it.
            if (edition := self.edition()) != self._known[0]:
                info = self.info()
                names = [name for each in info["methods"] for name in (each["name"], *each["descriptors"])]
                located = [name for name in names if without_folders(name) != name]
                self._known = edition, PublicPaths(each["path"] for each in info["folders"]), located
        return self._known

    def paths(self) -> PublicPaths:
        return self._now()[1]

    def search(self, query: Query) -> Results:  # type: ignore[override]
        return super().search(replace(query, **self._vetted({"where": query.where, "method": query.method})))

    def duplicates(self, **options: Any) -> Duplicates:
        return super().duplicates(**self._vetted(options))

    def cluster(self, **options: Any) -> Clustering:  # type: ignore[override]
        found = super().cluster(**self._vetted(options))
        return replace(found, method=without_folders(found.method))  # It is drawn into the dendrogram.

    def map(self, **options: Any) -> Map:
        return super().map(**self._vetted(options))

    def audit(self, **options: Any) -> Audit:  # type: ignore[override]
        for name in ("labels", "splits"):
            self._check_level(options.get(name) or "")
        return super().audit(**self._vetted(options))

    def browse(self, *, after: str | None = None, **options: Any) -> Page:
        """A cursor holds a path, so a visitor gets a name for it."""
        page = super().browse(after=self._cursors.get(after) if after else None, **self._vetted(options))
        if page.after:
            name = hmac.digest(self._secret, page.after.encode(), "sha256")[:16].hex()
            page.after = self._cursors.add(name, page.after)
        return page

    def values(self, field: str, *, containing: str = "", limit: int = 50, **options: Any) -> dict[Any, int]:
        """`containing` looks at a value as it is shown."""
        if not containing:
            return super().values(field, limit=limit, **self._vetted(options))
        shown, every = self.paths().shown, super().values(field, limit=MAX_ID, **self._vetted(options))
        kept = [value for value in every if containing.casefold() in shown(str(value)).casefold()]
        return {value: every[value] for value in kept[:limit]}

    def metadata(self, image: Any) -> dict[str, Any]:
        """Without the identifiers, or an upload that holds a guess would be shown its hash."""
        return {name: value for name, value in super().metadata(image).items() if name not in IDENTIFIERS}

    def _vetted(self, options: dict[str, Any]) -> dict[str, Any]:
        if where := options.get("where"):
            options["where"] = [each for condition in where for each in self._conditions(condition)]
        if method := options.get("method"):
            options["method"] = self._method(method)
        return options

    def _method(self, shown: str) -> str:
        if without_folders(shown) != shown:
            raise UsageError("Name a model as /api/info does, without its folder.")
        if "(" not in shown or not (held := {without_folders(name): name for name in self._now()[2]}):
            return shown
        names = "|".join(map(re.escape, sorted(held, key=len, reverse=True)))
        return re.sub(names, lambda match: held[match[0]], shown)

    def _conditions(self, condition: str) -> list[str]:
        if not (match := _CONDITION.fullmatch(condition)):
            return [condition]
        operator, value = match[2], match[3].strip()
        try:
            field = self.field(match[1])
        except UsageError:  # Its name may hold an operator. If not, the filter is refused anyway.
            return [condition]
        is_equality = operator in ("=", "==", "!=")
        if field == "folder":
            if not is_equality:
                raise UsageError("On this server, filter by folder with = or != alone.")
            return [f"folder{operator}{folder}" for folder in self._folders_named(value)]
        if field in IDENTIFIERS and is_equality and value:
            shown = super().values(field, containing=value, limit=MAX_ID)
            if value.casefold() not in (str(each).casefold() for each in shown):
                raise UsageError(f"On this server, filter by {field} only with a value as results show it.")
        return [condition]

    def _folders(self, containing: str = "") -> dict[str, list[str]]:
        """The parts of each folder's path as it is shown."""
        shown, folders = self.paths().shown, super().values("folder", containing=containing, limit=MAX_ID)
        return {folder: shown(folder).split("/") for folder in folders}

    def _folders_named(self, text: str) -> list[str]:
        """Those whose shown path ends in `text`, or else the empty one, which has no files. No disk is asked."""
        wanted, found = re.sub("(?<=[^:/])/$", "", text.replace("\\", "/")).casefold().split("/"), set()
        own_name = wanted[-1].partition(" (")[0]  # Without the number that tells namesakes apart.
        for folder, parts in self._folders(own_name).items() if wanted[0] else ():
            folded = [part.casefold() for part in parts]
            for end in range(len(wanted), len(parts) + 1):
                if folded[end - len(wanted) : end] == wanted:
                    found.add(folder[: len(folder) - sum(len(part) + 1 for part in parts[end:])])
        if len(found) > _MAX_NAMESAKES:
            raise UsageError(f"{len(found):,} folders have that name; give more of the path.")
        return sorted(found) or [""]

    def _check_level(self, labels: str) -> None:
        """Labels from far enough up would spell out the path of an indexed folder."""
        match = re.fullmatch(r"\s*folder:([0-9]{1,9})\s*", labels.casefold())
        if match and int(match[1]) > min(map(len, self._folders().values()), default=1):
            raise UsageError(f"For some pictures, folder:{match[1]} lies above the indexed folder.")
