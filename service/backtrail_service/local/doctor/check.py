"""What a check found."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "fault", "unknown"]


class Check(NamedTuple):
    name: str
    status: Status
    where: str
    saw: str


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
