"""The to-do list that an agent kept, as its calls to a planning tool left it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from backtrail_service.facts import Status
from backtrail_service.records import Part, Record
from backtrail_service.results import RecordId, Step
from backtrail_service.views import View

# Tools' names, in lower case and without underscores. The first kind is given the whole list each time.
_LIST_TOOLS = ("todowrite", "updateplan", "writetodos", "settodolist", "managetodolist")
_CREATE_TOOL = "taskcreate"
_UPDATE_TOOL = "taskupdate"

# A call's arguments are stored as `name: value` lines.
_ARGUMENT = re.compile(r"^(\w+): (.*)$", re.MULTILINE)
_TEXT_NAMES = ("content", "step", "title", "description")
_ITEM_NAMES = (*_TEXT_NAMES, "status", "id")
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")
_CREATED = re.compile(r"Task #(\w+) created")
_STEPS_TO_RESULT = 40
"""How far after a call its result is looked for. The calls of one reply come before all their results."""


@dataclass
class Todo:
    text: str = ""
    status: str = "pending"


async def open_todos(view: View, steps: list[Step]) -> list[Todo]:
    """Return the items that were not finished or dropped, in the list's order, and masked."""
    wanted = _planning_steps(steps)
    fetched = await view.index.fetch(view.filter, wanted, view.masker)
    records = [fetched[each] for each in wanted if each in fetched]
    return [todo for todo in _replay(records) if todo.text and todo.status not in _CLOSED]


def _plain_name(tool: str) -> str:
    return tool.rpartition(".")[2].replace("_", "").lower()


def _planning_steps(steps: list[Step]) -> list[RecordId]:
    """Return, in order, the calls to planning tools and the steps that may tell a new task's id."""
    wanted = []
    results_until = -1
    for position, step in enumerate(steps):
        tool = _plain_name(step.tool)
        if tool == _CREATE_TOOL:
            results_until = position + _STEPS_TO_RESULT
        may_be_result = not tool and position <= results_until
        if may_be_result or tool in (*_LIST_TOOLS, _CREATE_TOOL, _UPDATE_TOOL):
            wanted.append(step.id)
    return wanted


def _replay(records: list[Record]) -> Iterable[Todo]:
    task_ids = {
        record.meta.get("call_id"): created[1]
        for record in records
        if record.part is Part.TOOL_RESULT and (created := _CREATED.match(record.text))
    }
    todos: dict[str, Todo] = {}
    for call in filter(_is_accepted_call, records):
        tool = _plain_name(call.meta.get("tool", ""))
        arguments = dict(reversed(_ARGUMENT.findall(call.text)))  # the first of a name counts
        if tool == _CREATE_TOOL:
            task_id = task_ids.get(call.meta.get("call_id"), str(len(todos) + 1))
            todos[task_id] = Todo(arguments.get("subject", ""))
        elif tool == _UPDATE_TOOL:
            todo = todos.setdefault(arguments.get("taskId", ""), Todo())
            todo.text = arguments.get("subject", todo.text)
            todo.status = arguments.get("status", todo.status)
        elif arguments.get("merge") == "true":  # Cursor sends only the items that change
            _update(todos, _items(call.text))
        elif arguments.get("operation") != "read":
            todos = {}
            _update(todos, _items(call.text))
    return todos.values()


def _is_accepted_call(record: Record) -> bool:
    return record.part is Part.TOOL_CALL and (record.outcome is None or record.outcome.status is Status.SUCCEEDED)


def _items(arguments: str) -> list[dict[str, str]]:
    """Return the items of a list. The next one begins where a name comes again."""
    items: list[dict[str, str]] = []
    for name, value in _ARGUMENT.findall(arguments):
        if name not in _ITEM_NAMES:
            continue
        if not items or name in items[-1]:
            items.append({})
        items[-1][name] = value
    return items


def _update(todos: dict[str, Todo], items: list[dict[str, str]]) -> None:
    for position, item in enumerate(items):
        todo = todos.setdefault(item.get("id", f"item {position}"), Todo())
        todo.text = next((item[name] for name in _TEXT_NAMES if name in item), todo.text)
        todo.status = item.get("status", todo.status)
