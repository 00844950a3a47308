"""What can go wrong that a user can mend. Each message is one line: the cause, then the remedy."""


class LookalikeError(Exception):
    """The job failed (exit status 1)."""


class UsageError(LookalikeError, ValueError):
    """The call itself was wrong (exit status 2)."""


class UnreadableImage(LookalikeError):
    """The bytes hold no picture that can be shown."""


class ModelUnavailable(LookalikeError):
    """A network's weights could not be had."""
