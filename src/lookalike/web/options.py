"""The parameters of requests, with their bounds. One that is not known is refused, never ignored."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MAX_RESULTS = 1000
MAX_ID = 2**53


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character")
    return text


Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Text = Annotated[str, Field(max_length=1000), AfterValidator(_without_nul)]
Where = Annotated[list[Text], Field(max_length=50, description="Such as modality=CT or date>=2024-03.")]
Method = Annotated[Text | None, Field(description="By default the best that the index holds.")]
Format = Literal["json", "csv"]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_token(cls, given: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in given.items() if name != "token"}
