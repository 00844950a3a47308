"""What can go wrong that a user can mend. Each message is one line: the cause, then the remedy."""

import os
import traceback

from .advice import Advice


class LookalikeError(Exception):
    """The job failed (exit status 1)."""

    @property
    def advice(self) -> Advice | None:
        """Its cause and remedy as data, if it has those."""
        return next((each for each in self.args if isinstance(each, Advice)), None)


class NoIndex(LookalikeError):
    """The folder holds no index, or one whose making was cut short."""


class DamagedIndex(LookalikeError):
    """The catalogue cannot be read."""


class IndexAway(LookalikeError):
    """One of several indexes, or a shard, cannot be reached."""


class UsageError(LookalikeError, ValueError):
    """The call itself was wrong (exit status 2)."""


class UnreadableImage(LookalikeError):
    """The bytes hold no picture that can be shown."""


class ModelUnavailable(LookalikeError):
    """A network's weights could not be had."""


class NotIndexed(LookalikeError):
    """The index has no vectors for a descriptor."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(message)


def described(error: BaseException) -> str:
    """A failure in a user's own code, in one line, with where it happened."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
    ]
    where = f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{where}"
