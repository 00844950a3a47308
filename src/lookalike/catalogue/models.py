"""The stored arguments of `learn`, and the trained classifier."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .database import Database


class Model(NamedTuple):
    token: int
    """Differs after each fit."""
    embedding: str
    """The method whose vectors it classifies."""
    tables: list[int]
    """The ids of the vector tables that it was fitted on."""
    is_default: bool
    classes: list[str]
    record: dict[str, Any]
    """Other state that `learning` keeps between runs."""


class Models:
    """An index has at most one request to learn. It has no model while its labels cannot be learnt."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def request(self) -> dict[str, Any] | None:
        text = self._db.value("SELECT request FROM lesson")
        return json.loads(text) if text else None

    def model(self) -> Model | None:
        def read() -> Model | None:
            rows = self._db.query("SELECT token, model FROM lesson WHERE model NOT NULL")
            return Model(rows[0][0], **json.loads(rows[0][1])) if rows else None

        return self._db.remember("model", read)

    def arrays(self, *names: str) -> dict[str, np.ndarray]:
        """The model's arrays of these names, or all."""
        sql = "SELECT * FROM lesson_arrays WHERE ?1 = '[]' OR name IN (SELECT value FROM json_each(?1))"
        return {
            name: np.frombuffer(data, dtype).reshape(json.loads(shape))
            for name, dtype, shape, data in self._db.query(sql, json.dumps(names))
        }

    def save(self, request: Mapping[str, Any], model: Model | None, arrays: Mapping[str, np.ndarray]) -> None:
        """Replace the request and its model, while `writing`. The model gets a new token."""
        self.drop()
        facts = model and json.dumps(
            {name: each for name, each in model._asdict().items() if name != "token"}
        )
        self._db.query("INSERT INTO lesson (request, model) VALUES (?, ?)", json.dumps(request), facts)
        self._db.many(
            "INSERT INTO lesson_arrays VALUES (?, ?, ?, ?)",
            [(name, each.dtype.str, json.dumps(each.shape), each.tobytes()) for name, each in arrays.items()],
        )

    def respell(self, change: Callable[[str], str]) -> None:
        """Rewrite the methods that the request and the model name, while `writing`."""
        if request := self.request():
            model = self.model()
            request["method"] = request["method"] and change(request["method"])
            self.save(request, model and model._replace(embedding=change(model.embedding)), self.arrays())

    def drop(self) -> None:
        self._db.query("DELETE FROM lesson")
        self._db.query("DELETE FROM lesson_arrays")
