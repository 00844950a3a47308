"""Training on the labels, and retraining as the index changes."""

import logging
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import xxhash

from ..advice import Advice
from ..catalogue import Catalogue
from ..catalogue.models import Model
from ..errors import LookalikeError
from ..methods import descriptors_of
from ..progress import EVERY_RUN, Progress, no_progress
from ..uncertainty import MIN_GROUPS
from ..vectors import clear, settle
from ..vectors.building import DRIFT
from ..vectors.learned import model_arrays
from .training import Request, Training
from .validation import CLASS_WEIGHTS, RANK, validate

ALWAYS_REFITTED_UP_TO = 10_000
"""An index of more pictures than this is not refitted when only a few are added."""
_REVALIDATED_AT = 0.1
"""The share of the pictures, or of their labels, that may change before the gain is measured again."""
_MAX_TESTED, _MAX_SAMPLED, _NAMED = 10_000, 2000, 5
_log = logging.getLogger("lookalike")


@dataclass(frozen=True)
class Lesson:
    """What `Index.learn` learnt, and how much it helps with pictures of unseen cases.

    Attributes
    ----------
    labels : str
        The field that they came from.
    classes, labelled, unlabelled : int
        The last two count distinct pictures.
    vectors : str
        The embedding that was learnt on.
    groups : list of str
        The fields whose values cross-validation kept together, as it does copies.
    baseline : str
        The index's default without learning.
    queries : int
        How many were asked; 0 if too few could be, and then the figures below are None.
    before, after, gain : float or None
        Precision at 10 of the baseline and of `learned`, as fractions, and their difference.
    interval : list of float, or None
        The gain's 95% interval; None too if the queries are of too few groups.
    accuracy : float or None
        How often the likeliest label is the right one.
    class_weight : float
        The share of the similarity of two labelled pictures that their classes decide.
    default : bool
        Whether searches now use `learned`.
    verdict : str
        Why, in a sentence.

    Examples
    --------
    >>> lesson = index.learn("species")
    >>> lesson.classes, lesson.labelled, lesson.unlabelled, lesson.groups
    (3, 18, 1, ['case'])
    """

    labels: str
    classes: int
    labelled: int
    unlabelled: int
    vectors: str
    groups: list[str]
    baseline: str
    queries: int = 0
    before: float | None = None
    after: float | None = None
    gain: float | None = None
    interval: list[float] | None = None
    accuracy: float | None = None
    class_weight: float = CLASS_WEIGHTS[0]
    default: bool = False
    verdict: str = ""

    def as_dict(self) -> dict[str, Any]:
        """The lesson as it stands in JSON."""
        return asdict(self)


def learn(catalogue: Catalogue, request: Request, progress: Progress) -> Lesson:
    request = request._replace(method=request.method and catalogue.spelling(request.method))
    training = Training(catalogue, request, as_writer=True)
    progress("Learning", 0, 1)
    _ = training.cross_fit.calibration
    progress("Learning", 1, 1)
    lesson = _evaluate(training, progress)
    _save(training, lesson, changed=0)
    return lesson


def keep_up(catalogue: Catalogue) -> None:
    """After a write: fit again if the pictures, their labels or the networks have changed."""
    request, model = Request(**catalogue.models.request() or {}), catalogue.models.model()
    try:
        training = Training(catalogue, request, as_writer=True)
    except LookalikeError as error:
        if model:
            with catalogue.database.writing():
                catalogue.models.save(request._asdict(), None, {})
            clear(catalogue, only_learned=True)
        cause = error.advice.cause if error.advice else str(error).removesuffix(".")
        _log.warning(
            Advice.of(
                f"{cause}, so what was learnt is not in use",
                "command",
                "`lookalike remove --method learned` gives it up",
            ),
            extra=EVERY_RUN,
        )
        return
    changed = _changed_fraction(training, model) if model else 1
    if changed is None:
        settle(catalogue, training.stage)
        return
    changed += model.record["changed"] if model else 0
    if model and changed < _REVALIDATED_AT:
        lesson = replace(Lesson(**model.record["lesson"]), **_counts(training))
    else:
        lesson, changed = _evaluate(training, no_progress), 0
    _save(training, lesson, changed)
    news = [f"Learnt again from {lesson.labelled:,} labelled pictures."]
    if model and (new := sorted(set(training.classes) - set(model.classes))):
        news.append(f"New classes: {', '.join(new[:_NAMED])}{' and more' if new[_NAMED:] else ''}.")
    if not model or lesson.default != model.is_default:
        news.append(lesson.verdict)
    _log.info(" ".join(news))


def _changed_fraction(training: Training, model: Model) -> float | None:
    """The share of the pictures or labels that differ from the model's; None if the model will still do."""
    trained_on = model.embedding, model.tables, model.record["setting"]
    if trained_on != (*_vectors(training), _configuration(training)):
        return 1
    positions = {name: position for position, name in enumerate(training.classes)}
    old = training.catalogue.models.arrays("taught", "pictures")
    codes, had = np.full_like(training.content_codes, -1), np.zeros(len(training.content_codes), bool)
    renumbered = np.array([*(positions.get(name, -2) for name in model.classes), -1])
    codes[: len(old["taught"])], had[: len(old["pictures"])] = renumbered[old["taught"]], old["pictures"]
    relabelled, pictures = codes != training.content_codes, training.pictures
    changed = max(
        relabelled.sum() / np.sum(training.content_codes >= 0), np.sum(had != pictures) / pictures.sum()
    )
    only_added = not (had & (relabelled | ~pictures)).any() and model.classes == training.classes
    if only_added and pictures.sum() > ALWAYS_REFITTED_UP_TO and changed <= DRIFT:
        return None
    return float(changed) if changed or model.record["cases"] != _cases(training) else None


def _vectors(training: Training) -> tuple[str, list[int]]:
    return str(training.embedding), [table.id for table in training.tables]


def _configuration(training: Training) -> list[str]:
    return [str(training.baseline.method), *training.fields]


def _cases(training: Training) -> str:
    return xxhash.xxh3_64_hexdigest(training.cases[training.content_codes >= 0].tobytes())


def _counts(training: Training) -> dict[str, Any]:
    labelled = int(np.count_nonzero(training.content_codes >= 0))
    unlabelled = int(np.count_nonzero(training.pictures)) - labelled
    return {"classes": len(training.classes), "labelled": labelled, "unlabelled": unlabelled}


def _evaluate(training: Training, progress: Progress) -> Lesson:
    baseline = str(training.baseline.method)
    stays = f"{baseline} stays the default; ask for learned with --method learned."
    lesson = Lesson(
        training.labels.source,
        vectors=str(training.embedding),
        groups=training.fields,
        baseline=baseline,
        **_counts(training),
    )
    if not (found := validate(training, progress)):
        apart = "".join(f" or share a {name}" for name in training.fields[:1])
        reason = f"Too few classes have several pictures that are not copies{apart} to measure a gain"
        return replace(lesson, verdict=f"{reason}, so {stays}")
    if not all(descriptor.computable for descriptor in descriptors_of(training.embedding)):
        default, verdict = False, f"New pictures have no imported vectors, so {stays}"
    elif default := found.is_clear:
        verdict = "learned is now the default."
    elif not found.interval:
        verdict = (
            f"With fewer than {MIN_GROUPS} independent pictures or cases, a gain may be chance, so {stays}"
        )
    else:
        verdict = f"It shows no clear gain in precision at {RANK}, so {stays}"
    cross_fit = training.cross_fit
    rows = np.arange(min(len(cross_fit.codes), _MAX_TESTED))
    right = [
        cross_fit.scores(part).argmax(axis=1) == cross_fit.codes[part] for part in np.array_split(rows, 10)
    ]
    return replace(
        lesson,
        queries=found.queries,
        before=found.before,
        after=found.after,
        gain=found.after - found.before,
        interval=found.interval,
        accuracy=float(np.concatenate(right).mean()),
        class_weight=found.weight,
        default=default,
        verdict=verdict,
    )


def _save(training: Training, lesson: Lesson, changed: float) -> None:
    """`changed` is the share that has changed since the lesson's figures were measured."""
    catalogue, projection = training.catalogue, training.matrix.projection
    assert projection
    record = {
        "lesson": lesson.as_dict(),
        "changed": changed,
        "setting": _configuration(training),
        "cases": _cases(training),
    }
    model = Model(0, *_vectors(training), lesson.default, training.classes, record)
    frames = training.frames[:_MAX_SAMPLED]
    sample = {table.key: catalogue.vectors.get(table, frames)[1] for table in training.tables}
    arrays = model_arrays(
        projection, training.cross_fit.classifier, training.content_codes, lesson.class_weight, sample
    )
    arrays["pictures"] = training.pictures
    with catalogue.database.writing():
        # Folders that are added later cannot put in doubt which level names the classes.
        catalogue.models.save(
            training.request._replace(labels=training.labels.source)._asdict(), model, arrays
        )
    settle(catalogue, training.stage)
