"""What a check found."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "fault", "unknown"]


class Check(NamedTuple):
    name: str
    status: Status
    where: str
    saw: str


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
