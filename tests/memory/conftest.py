import json
import uuid

import pytest


@pytest.fixture
def memory(home):
    """Global memories would show in later tests, so they are erased afterwards."""
    yield home.client.memory
    home.configure()
    for each in list(home.client.memory.list(scope="global", include_void=True)):
        home.client.memory.forget(each.id)


@pytest.fixture
def plant(home, memory):
    """Imports memories with fields that a write would not give them, into a scope that becomes the caller's."""
    scope = uuid.uuid4().hex
    home.configure(memory={"scope": scope})

    def plant(*records):
        first = json.loads(memory.export()[0])["last_id"] + 1
        fields = {"tags": "", "scope": scope, "pinned": False, "createdAt": 1, "updatedAt": 1, "lastConfirmedAt": 1}
        numbered = [{"id": number, **fields, **record} for number, record in enumerate(records, first)]
        memory.import_file(json.dumps({"format": "dsh-ltm-export/1", "records": numbered}).encode())
        return [record["id"] for record in numbered]

    return plant
