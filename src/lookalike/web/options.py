"""The parameters of requests, with their bounds. One that is not known is refused, never ignored."""

import os
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from lookalike import UsageError

MAX_RESULTS = 1000
MAX_ID = 2**53


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text


def _unquoted(path: str) -> str:
    """File managers put quotes round a path that they copy. No whole path begins with one, or with a space."""
    bare = path.strip()
    return bare[1:-1] if len(bare) > 2 and bare[0] == bare[-1] and bare[0] in "'\"" else path.lstrip()


INDEXED = "([0-9]{1,16})(?:-([0-9a-f]{9,23}))?"
"""An id. With the hit's `content` after it, it follows that picture through renames, and never means another."""
Id = Annotated[str, Field(pattern=f"^{INDEXED}$")]
PathText = Annotated[str, AfterValidator(_without_nul), AfterValidator(_unquoted)]
"""It has no bound, as one would refuse the names that are not UTF-8."""
Text = Annotated[str, Field(max_length=1000), AfterValidator(_without_nul)]
Where = Annotated[list[Text], Field(max_length=50, description="Such as modality=CT or date>=2024-03.")]
Method = Annotated[Text | None, Field(description="By default the best that the index holds.")]
Synonyms = Annotated[
    list[Text], Field(max_length=200, description="Terms that mean the same, such as heron,egret.")
]
Format = Literal["json", "csv"]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_token(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if name != "token"}


def whole_path(path: str) -> str:
    """An absolute path. A relative one is refused, as the server's working folder means nothing to the page."""
    if not os.path.isabs(whole := os.path.expanduser(path)):
        raise UsageError(f"Give the whole path, unlike {path!r}.")
    return os.path.normpath(whole)


def source_path(path: str) -> str:
    """A folder, container or URL as the index will list it. A container's link is not followed."""
    if "://" in path:
        return path
    return os.path.realpath(path) if os.path.isdir(path) else os.path.abspath(path)
