"""The clients show their options to `help()`, and name the right one in place of a wrong one."""

import inspect
import pydoc

import pytest

from backtrail import AsyncClient, BacktrailError, Client
from backtrail.async_memory import AsyncMemories
from backtrail.memory import Memories
from backtrail.requests import Filters
from backtrail.v1.common_pb2 import Scope
from tests.support.logs import CLAUDE, claude

TWINS = [(Client, AsyncClient), (Memories, AsyncMemories)]


def public_methods(client_class):
    return {
        name: method
        for name, method in vars(client_class).items()
        if inspect.isfunction(method) and not name.startswith("_")
    }


@pytest.mark.parametrize(
    ("method", "line"),
    [
        (Client.search, "agents: Agent names"),
        (Client.search, "regex: Read the query as a Python regex"),
        (AsyncClient.stats, "timezone: Where days begin"),
        (Client.__init__, "token_file: A file"),
        (Memories.write, "tags: Labels"),
        (AsyncMemories.list, "tags: Only memories"),
    ],
)
def test_help_describes_an_option_once(method, line):
    assert pydoc.render_doc(method).count(line) == 1


@pytest.mark.parametrize("client_class", [Client, AsyncClient, Memories, AsyncMemories])
def test_no_signature_hides_its_options(client_class):
    for method in public_methods(client_class).values():
        assert "**" not in str(inspect.signature(method))


@pytest.mark.parametrize(("blocking", "asynchronous"), TWINS)
def test_both_clients_take_the_same_parameters(blocking, asynchronous):
    for name, method in public_methods(blocking).items():
        twin = getattr(asynchronous, name)
        assert list(inspect.signature(twin).parameters) == list(inspect.signature(method).parameters)


def test_every_field_of_the_scope_is_an_option():
    assert set(Filters.__annotations__) == set(Scope.DESCRIPTOR.fields_by_name) - {
        "caller",
        "project_place",
        "file_place",
    }


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda client: client.search("x", agent="claude"), "did you mean 'agents'"),
        (lambda client: client.sessions(limt=3), "did you mean 'limit'"),
        (lambda client: client.watch(turn_end=True), "did you mean 'turn_ends'"),
        (lambda client: client.tools(zzz=1), "the options are agents, date"),
        (lambda client: client.memory.write("x", tag="a"), "did you mean 'tags'"),
        (lambda client: Client(adress="localhost:1"), "did you mean 'address'"),
    ],
)
def test_a_wrong_option_names_the_right_one(home, call, advice):
    with pytest.raises(BacktrailError, match=advice):
        call(home.client)


def test_a_wrong_option_is_also_a_value_error(home):
    with pytest.raises(ValueError, match="'agent'"):
        home.client.search("x", agent="claude")


async def test_a_wrong_memory_option_has_the_reason_of_any_bad_argument():
    async with AsyncClient() as client:
        with pytest.raises(BacktrailError, match="did you mean 'pinned'") as raised:
            await client.memory.update(1, pined=True)
    assert raised.value.reason == "MEMORY_INVALID_ARGUMENT"


def test_the_default_that_a_signature_shows_means_left_out(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "plum")])
    parameters = inspect.signature(Client.search).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    matches = home.client.search("plum", **defaults | {"fresh": True})
    assert [match.record.text for match in matches] == ["plum"]
