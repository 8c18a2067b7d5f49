"""A file's text, edited by what it means."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from backtrail_service.wiring.model import Keys, UnusableFileError, dotted

MISSING: Any = object()


@dataclass(frozen=True)
class Container:
    """An object or list that was made or opened up to hold an entry."""

    keys: Keys
    blank: str | None = None
    """The white space between its brackets when it was empty; None if it did not exist."""


class Document(ABC):
    """Each edit leaves the rest of the text as it is, and `remove` undoes `add` to the byte."""

    text: str
    value: Any

    def get(self, keys: Keys) -> Any:
        """Return the value at these keys, or MISSING."""
        value = self.value
        for depth, key in enumerate(keys):
            if value is MISSING:
                break
            if isinstance(key, int):
                value = value[key]
            elif isinstance(value, dict):
                value = value.get(key, MISSING)
            else:
                raise UnusableFileError(f"{dotted(keys[:depth]) or 'its top level'} is not an object")
        return value

    @property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    @abstractmethod
    def add(self, keys: Keys, value: Any) -> list[Container]:
        """Add a value that is missing, and return what was made to hold it. A last key that is a number appends."""

    @abstractmethod
    def replace(self, keys: Keys, value: Any) -> None: ...

    @abstractmethod
    def remove(self, keys: Keys) -> None: ...

    @abstractmethod
    def shown(self, keys: Keys, value: Any) -> str:
        """Return an entry as a person would write it in this format."""

    def restore(self, container: Container) -> bool:
        """Put a container back as it was, if it is empty again. Returns False while it is in use."""
        return True


class TextDocument(Document):
    """A file that is one entry as a whole."""

    def __init__(self, text: str) -> None:
        self.replace((), text)

    def add(self, keys: Keys, value: Any) -> list[Container]:
        self.replace(keys, value)
        return []

    def replace(self, keys: Keys, value: Any) -> None:
        self.text = value
        self.value = value.replace("\r\n", "\n") or MISSING  # git may have changed the line ends

    def remove(self, keys: Keys) -> None:
        self.replace(keys, "")

    def shown(self, keys: Keys, value: Any) -> str:
        return str(value)
