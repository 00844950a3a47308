"""Advice as data: a cause and a remedy, which each front can word for itself."""

import shlex
from typing import Self

_AS_COMMANDS = {
    "index": "run {index}",
    "method": "add it with {index}",
    "words": "to search by what pictures show, run {index}, which downloads {value} MB once",
    "table": "load it with `index --metadata`",
    "labels": "use --labels {value}",
    "key": "use --key {value}",
    "columns": "choose other --columns",
    "archives": "name one, or give --archives, to index the pictures in it",
    "algorithm": "use --algorithm {value}",
    "command": "{value}",
}


class Advice(str):
    """A note, or an error's message, that has a remedy. Its text words that for the command line.

    Attributes
    ----------
    cause : str
        What is the matter, without a word of any command.
    remedy : str
        "index" to run the indexing again, "method" to add the method `value`, "words" to turn on search by words,
        "table" to load one, "labels", "key", "columns" or "algorithm" to choose those, "archives" to
        name one, or "command" for what only the command line can do, which `value` then says.
    value : str
        What the remedy takes, if anything.

    Examples
    --------
    >>> try:
    ...     index.search("query.jpg", method="tamura")
    ... except lookalike.LookalikeError as error:
    ...     print(error.advice.remedy, error.advice.value)
    method tamura
    """

    cause: str
    remedy: str
    value: str

    @classmethod
    def of(cls, cause: str, remedy: str, value: object = "", index: str = "", also: str = "") -> Self:
        """Make one.

        Parameters
        ----------
        cause, remedy, value
        index : str
            Its folder, if a command must name that.
        also : str
            Further ways, for the command line.

        Examples
        --------
        >>> print(lookalike.Advice.of("It has changed", "index"))
        It has changed; run `lookalike index`.
        """
        options = {"method": ["--method", str(value)], "words": ["--words"]}.get(remedy, [])
        command = shlex.join(["lookalike", "index", *options, *(["--index", index] if index else [])])
        advice = cls(f"{cause}; {_AS_COMMANDS[remedy].format(index=f'`{command}`', value=value)}{also}.")
        advice.cause, advice.remedy, advice.value = cause, remedy, str(value)
        return advice

    def worded(self, text: str) -> Self:
        """The same advice with another text.

        Parameters
        ----------
        text : str

        Examples
        --------
        >>> lookalike.Advice.of("It has changed", "index").worded("Index it again.").remedy
        'index'
        """
        advice = type(self)(text)
        vars(advice).update(vars(self))
        return advice
