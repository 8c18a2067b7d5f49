"""Shows a client's keyword options to `help()`, and refuses a wrong one.

A method declares its options as `**options: Unpack[SomeOptions]`, which editors and type checkers read. Each field of
that TypedDict is `Annotated` with a line of help.
"""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, TypeVar

from backtrail.errors import UnknownOptionError

Class = TypeVar("Class", bound=type)


def documented(like: type | None = None) -> Callable[[Class], Class]:
    """Return a class decorator that spells out each method's options in its signature and its docstring.

    With `like`, a method that has no docstring takes that of its namesake in that class.
    """

    def decorate(client: Class) -> Class:
        for name, method in vars(client).items():
            if not inspect.isfunction(method):
                continue
            if like and not method.__doc__ and name in vars(like):
                method.__doc__ = vars(like)[name].__doc__
            _spell_out_options(method)
        return client

    return decorate


def refuse_unknown(given: Iterable[str], known: Collection[str], reason: str = "") -> None:
    """Raise UnknownOptionError for the first given name that is not known, and suggest the nearest that is."""
    for name in given:
        if name in known:
            continue
        from difflib import get_close_matches

        nearest = get_close_matches(name, known, n=1)
        advice = f"did you mean {nearest[0]!r}?" if nearest else f"the options are {', '.join(sorted(known))}"
        raise UnknownOptionError(f"there is no option {name!r}; {advice}", "INVALID_ARGUMENT", reason)


def _spell_out_options(method: Any) -> None:
    if not method.__code__.co_flags & inspect.CO_VARKEYWORDS:
        return
    signature = inspect.signature(method)
    *parameters, options = signature.parameters.values()
    (typed_dict,) = options.annotation.__args__
    keywords, help_lines = _described(typed_dict)
    method.__signature__ = signature.replace(parameters=[*parameters, *keywords])
    summary = (method.__doc__ or "").partition("\n\nOptions:")[0]  # a borrowed docstring has its options already
    method.__doc__ = "\n".join([inspect.cleandoc(summary), "", "Options:", *help_lines])


@cache
def _described(typed_dict: type) -> tuple[list[inspect.Parameter], list[str]]:
    """Return a parameter and a line of help for each option. Many methods take the same options."""
    annotations = typed_dict.__annotations__
    keywords = list(map(_keyword, annotations))
    return keywords, [f"    {name}: {annotation.__metadata__[0]}" for name, annotation in annotations.items()]


@cache
def _keyword(name: str) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
