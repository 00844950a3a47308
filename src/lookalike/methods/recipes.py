"""Named methods, written in the same terms as users' own."""

from typing import NamedTuple

from ..networks.checkpoints import SIGLIP


class Recipe(NamedTuple):
    text: str
    summary: str
    purpose: str | None = None
    """Its label in a menu; None for a recipe that is only a part of others."""
    megabytes: int = 0
    """What adding it to a `neural` index downloads."""


RECIPES = {
    "neural": Recipe(
        "neural-embedding > diffusion > find-source",
        "Finds the same kind of thing. The default.",
        "The same kind of thing",
    ),
    "neural-best": Recipe(
        "embed(dino, siglip-image, 0.5*classic-embedding, size=192, whiten=0.1) > diffusion > find-source",
        "The most accurate, and slower; also reads --text.",
        "The same kind, most exactly",
        SIGLIP.megabytes,
    ),
    "classic": Recipe(
        "classic-embedding > diffusion > find-source",
        "Colour, texture and layout. Fast; needs no model.",
        "Colour and texture",
    ),
    "siglip": Recipe(
        "siglip-image > find-source",
        "Lets --text find pictures that have no caption; `index --words` adds it.",
        "What words would say of it",
        SIGLIP.megabytes,
    ),
    "objects": Recipe(
        "dino-objects + 0.15*neural-embedding > find-source",
        "Finds the query's main object, or what is in --region, anywhere in a picture, and says where.",
        "The object, anywhere",
    ),
    "lfcbirm": Recipe(
        "2*ehd + csd(bins=32) + cedd",
        "The medical method of Shatnawi et al. (2020).",
        "A scan’s edges and greys",
    ),
    "learned": Recipe(
        "learned-embedding > diffusion > find-source",
        "Ranks by your own labels, after `lookalike learn`.",
        "The same label, as learnt",
    ),
    "neural-embedding": Recipe(
        "embed(dino, 0.35*classic-embedding, size=192, whiten=0.1)", "neural without its re-ranking."
    ),
    "classic-embedding": Recipe(
        "embed(hsv, 0.6*correlogram, lbp, 0.8*gradients, 0.4*layout)", "classic without its re-ranking."
    ),
}

DEFAULT = "neural"
REGIONS = "objects"
"""What a search by a region prefers, if it covers the index."""
LEARNED, LEARNED_EMBEDDING = "learned", "learned-embedding"
"""The second is defined by each index that has learnt."""
WORDS = "siglip"
"""What `index --words` adds."""
BEST_FIRST = ("neural-best", "neural", "siglip", "classic")
"""What a search prefers when it is given no method."""
