"""Content-based image search for photos and medical images."""

from typing import TYPE_CHECKING

from .advice import Advice
from .errors import IndexAway, LookalikeError, ModelUnavailable, NoIndex, UnreadableImage, UsageError
from .lazy import lazy_exports
from .progress import Progress
from .version import __version__

if TYPE_CHECKING:
    from .audit.results import Audit, Finding
    from .clustering.clusters import Cluster, Clustering, Member
    from .clustering.map import Map
    from .clustering.subset import Subset
    from .collection.entries import Entry
    from .collection.lists import PictureList
    from .collection.pages import Page
    from .collection.vectors import Vectors
    from .duplicates import Copy, Duplicates, Group, Lookup, Match, Move, Moves
    from .encoding.encoder import Encoder
    from .evaluation import Evaluation, EvaluationOptions
    from .exchange.parquet import Imported
    from .identify.results import Identification, Identifications, Sighting
    from .images import read_image
    from .index import Index
    from .indexing.corrections import Correction, Corrections
    from .indexing.report import Report, Skip
    from .inspection.describing import Quantized, describe, plot_network, quantize
    from .learning.labelling import Suggestion, Suggestions
    from .learning.learn import Lesson
    from .metadata.boxes import Box
    from .metadata.text_files import read_paths
    from .methods.listing import list_methods
    from .methods.plugins import register
    from .search.copying import Copies
    from .search.each import Answer, Answers
    from .search.query import Frame, ImageSet, Query
    from .search.results import Hit, Results

__all__ = [
    "Advice",
    "Answer",
    "Answers",
    "Audit",
    "Box",
    "Cluster",
    "Clustering",
    "Copies",
    "Copy",
    "Correction",
    "Corrections",
    "Duplicates",
    "Encoder",
    "Entry",
    "Evaluation",
    "EvaluationOptions",
    "Finding",
    "Frame",
    "Group",
    "Hit",
    "Identification",
    "Identifications",
    "ImageSet",
    "Imported",
    "Index",
    "IndexAway",
    "Lesson",
    "LookalikeError",
    "Lookup",
    "Map",
    "Match",
    "Member",
    "ModelUnavailable",
    "Move",
    "Moves",
    "NoIndex",
    "Page",
    "PictureList",
    "Progress",
    "Quantized",
    "Query",
    "Report",
    "Results",
    "Sighting",
    "Skip",
    "Subset",
    "Suggestion",
    "Suggestions",
    "UnreadableImage",
    "UsageError",
    "Vectors",
    "__version__",
    "describe",
    "list_methods",
    "plot_network",
    "quantize",
    "read_image",
    "read_paths",
    "register",
]

# Imported on first use, so that `lookalike --help` need not load Numba, OpenCV or Pillow.
__getattr__, __dir__ = lazy_exports(
    __name__,
    __all__,
    {
        "audit.results": "Audit Finding",
        "clustering.clusters": "Cluster Clustering Member",
        "clustering.map": "Map",
        "clustering.subset": "Subset",
        "collection.entries": "Entry",
        "collection.lists": "PictureList",
        "collection.pages": "Page",
        "collection.vectors": "Vectors",
        "duplicates": "Copy Duplicates Group Lookup Match Move Moves",
        "encoding.encoder": "Encoder",
        "evaluation": "Evaluation EvaluationOptions",
        "exchange.parquet": "Imported",
        "identify.results": "Identification Identifications Sighting",
        "images": "read_image",
        "index": "Index",
        "indexing.corrections": "Correction Corrections",
        "indexing.report": "Report Skip",
        "learning.labelling": "Suggestion Suggestions",
        "learning.learn": "Lesson",
        "metadata.boxes": "Box",
        "metadata.text_files": "read_paths",
        "methods.listing": "list_methods",
        "methods.plugins": "register",
        "inspection.describing": "Quantized describe plot_network quantize",
        "search.copying": "Copies",
        "search.each": "Answer Answers",
        "search.query": "Frame ImageSet Query",
        "search.results": "Hit Results",
    },
)
