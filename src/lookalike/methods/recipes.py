"""Named methods, written in the same terms as users' own, and the re-rankers that they can end in."""

from typing import NamedTuple

from ..descriptors.registry import Setting


class Recipe(NamedTuple):
    text: str
    summary: str


class RerankerKind(NamedTuple):
    summary: str
    parameters: dict[str, tuple[float, float, float]]
    """Each one's default, lowest and highest value."""
    descriptors: tuple[str, ...] = ()

    @property
    def defaults(self) -> dict[str, Setting]:
        return {name: default for name, (default, _, _) in self.parameters.items()}


RECIPES = {
    "neural": Recipe("neural-embedding > diffusion", "Finds the same kind of thing. The default."),
    "neural-best": Recipe(
        "embed(dino, siglip-image, 0.5*classic-embedding, size=192, whiten=0.1) > diffusion",
        "The most accurate, and slower; also reads --text.",
    ),
    "classic": Recipe("classic-embedding > diffusion", "Colour, texture and layout. Fast; needs no model."),
    "siglip": Recipe("siglip-image", "Lets --text find pictures that have no caption."),
    "lfcbirm": Recipe("2*ehd + csd(bins=32) + cedd", "The medical method of Shatnawi et al. (2020)."),
    "neural-embedding": Recipe(
        "embed(dino, 0.35*classic-embedding, size=192, whiten=0.1)", "neural without its re-ranking."
    ),
    "classic-embedding": Recipe(
        "embed(hsv, 0.6*correlogram, lbp, 0.8*gradients, 0.4*layout)", "classic without its re-ranking."
    ),
}

DEFAULT = "neural"
BEST_FIRST = ("neural-best", "neural", "siglip", "classic")
"""What a search prefers when it is given no method."""

RERANKERS = {
    "diffusion": RerankerKind(
        "Favours candidates that are linked to the query through other candidates.",
        {"neighbours": (10, 1, 300), "alpha": (0.9, 0, 0.999), "fold": (0.95, 0, 2)},
    ),
    "keypoints": RerankerKind(
        "Puts first the candidates that contain the query, or that it contains, and says where.",
        {"depth": (300, 1, 10_000), "inliers": (7, 3, 1000)},
        ("local-features",),
    ),
}
