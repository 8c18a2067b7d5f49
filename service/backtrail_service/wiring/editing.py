"""Bringing one document in line with what an agent needs, without touching what the user wrote or changed."""

import json
import os
import re
from typing import Any, NamedTuple

from backtrail_service.wiring.document import MISSING, Document
from backtrail_service.wiring.model import Edit, Entry, Keys, Target, UnusableFileError, dotted
from backtrail_service.wiring.receipt import AddedEntry, FileRecord


class Found(NamedTuple):
    keys: Keys
    value: Any


def find(document: Document, entry: Entry) -> Found | None:
    """Return the entry as the document has it, whoever wrote or changed it."""
    value = document.get(entry.keys)
    if value is MISSING:
        return None
    if not entry.marker:
        return Found(entry.keys, value)
    if not isinstance(value, list):
        raise UnusableFileError(f"{dotted(entry.keys)} is not a list")
    items = [Found((*entry.keys, index), item) for index, item in enumerate(value)]
    same = [item for item in items if item.value == entry.value]
    alike = [item for item in items if re.search(entry.marker, json.dumps(item.value))]
    return next(iter(same or alike), None)


class Editor:
    """Edits a document and its record together, for one agent."""

    def __init__(self, document: Document, record: FileRecord, agent: str) -> None:
        self._document = document
        self._record = record
        self._agent = agent
        self.edits: list[Edit] = []
        self.notes: list[str] = []

    def apply(self, target: Target) -> None:
        """Add or update the target's entries, and take out the agent's others."""
        wanted = {entry.name for entry in target.entries}
        for added in reversed(list(self._record.entries)):
            if self._agent in added.agents and added.entry.name not in wanted:
                self._withdraw(added)
        for key, value in target.header.items():
            if self._document.get((key,)) is MISSING:
                self._add((key,), value)
                self._record.header.append(key)
                self.edits.append(Edit("", (key,), after=value))
        for entry in target.entries:
            self._ensure(entry)
        self._tidy()

    def _ensure(self, entry: Entry) -> None:
        added = self._added_like(entry)
        found = find(self._document, added.entry if added else entry)
        if found is None:
            keys = (*entry.keys, -1) if entry.marker else entry.keys
            self._add(keys, entry.value)
            self.edits.append(Edit(entry.name, entry.keys, after=entry.value))
            self._own(entry)
        elif added and (self._agent in added.agents or added.entry == entry):
            self._update(found, added.entry, entry)
        elif found.value != entry.value:
            self.notes.append(f"kept the {entry.name} that was there; delete it and install again to get backtrail's")
        elif not entry.keys:  # no one else writes a whole file just so
            self._record.created = os.path.realpath(self._record.path)
            self._own(entry)

    def _update(self, found: Found, old: Entry, new: Entry) -> None:
        if found.value == new.value or old.value == new.value:
            self._own(new)
        elif self._replace_unchanged(found, old.value, new.value):
            self.edits.append(Edit(new.name, new.keys, before=old.value, after=new.value))
            self._own(new)
        else:
            self.notes.append(f"kept the {new.name}, which you changed; delete it and install again to update it")

    def _replace_unchanged(self, found: Found, old: Any, new: Any) -> bool:
        """Replace the parts in which `new` differs from `old`, unless the user has changed one of those."""
        changes = _changes(found, old, new)
        for change in changes or ():
            self._document.replace(change.keys, change.value)
        return changes is not None

    def _withdraw(self, added: AddedEntry) -> None:
        added.agents.remove(self._agent)
        if added.agents:
            self.notes.append(f"kept the {added.entry.name} for {', '.join(added.agents)}")
            return
        self._record.entries.remove(added)
        entry = added.entry
        found = find(self._document, entry)
        if found is None:
            return
        keys = found.keys if found.value == entry.value else _own_hook_in_group(found, entry)
        if keys is None:
            self.notes.append(f"kept the {entry.name}, which you changed; delete it by hand")
            return
        self._document.remove(keys)
        self.edits.append(Edit(entry.name, entry.keys, before=entry.value))

    def _add(self, keys: Keys, value: Any) -> None:
        for container in self._document.add(keys, value):
            others = [known for known in self._record.containers if known.keys != container.keys]
            is_known = len(others) < len(self._record.containers)
            if container.blank is None or not is_known:  # one that we made stays ours, even if the user emptied it
                self._record.containers = [*others, container]

    def _added_like(self, entry: Entry) -> AddedEntry | None:
        alike = (each for each in self._record.entries if each.entry.name == entry.name)
        return next((each for each in alike if each.entry.keys == entry.keys), None)

    def _own(self, entry: Entry) -> None:
        added = self._added_like(entry)
        if added is None:
            self._record.entries.append(AddedEntry(entry=entry, agents=[self._agent]))
        else:
            added.entry = entry
            added.agents = sorted({*added.agents, self._agent})

    def _tidy(self) -> None:
        """Take out what was only there to hold entries, from the inside out."""
        record = self._record
        document = self._document
        self._restore_containers()
        if not record.entries and isinstance(document.value, dict) and set(document.value) <= set(record.header):
            for key in list(document.value):
                self.edits.append(Edit("", (key,), before=document.value[key]))
                document.remove((key,))
            self._restore_containers()

    def _restore_containers(self) -> None:
        for container in sorted(self._record.containers, key=lambda each: len(each.keys), reverse=True):
            if self._document.restore(container):
                self._record.containers.remove(container)


def _changes(found: Found, old: Any, new: Any) -> list[Found] | None:
    """Return the values to set so that `old` becomes `new` within what was found, or None if the user's are there."""
    if old == new:
        return []
    if found.value == old:
        return [Found(found.keys, new)]
    if _is_each(dict, found.value, old, new) and old.keys() == new.keys() and old.keys() <= found.value.keys():
        parts = list(old)
    elif _is_each(list, found.value, old, new) and len(old) == len(new) <= len(found.value):
        parts = list(range(len(old)))
    else:
        return None
    changes = []
    for part in parts:
        inner = _changes(Found((*found.keys, part), found.value[part]), old[part], new[part])
        if inner is None:
            return None
        changes += inner
    return changes


def _is_each(kind: type, *values: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _own_hook_in_group(found: Found, entry: Entry) -> Keys | None:
    """Return the keys of backtrail's hook, if the user has put others into its group."""
    if not _is_each(dict, found.value, entry.value) or "hooks" not in entry.value:
        return None
    (own,) = entry.value["hooks"]
    hooks = found.value.get("hooks")
    if isinstance(hooks, list) and own in hooks and len(hooks) > 1:
        return (*found.keys, "hooks", hooks.index(own))
    return None
