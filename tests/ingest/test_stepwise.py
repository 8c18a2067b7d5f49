"""An index grown step by step equals one built at once."""

import itertools
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.examples import examples
from tests.support.harness import jsonl
from tests.support.logs import (
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    codex_tokens,
    plain,
    tool_result,
    tool_use,
)

small = st.integers(0, 3)
words = st.sampled_from(["alpha", "beta", "灰度", "cut \ud83d", ""])
ROWS = {
    "claude": st.one_of(
        st.builds(lambda n, said: claude("user", f"u{n}", said, n), small, words),
        st.builds(lambda n, said, m, out: claude_reply(f"a{n}", said, n, f"m{m}", out), small, words, small, small),
        st.builds(lambda n: claude_reply(f"c{n}", [tool_use(f"t{n}", command="backtrail scan" * (n % 2))], n), small),
        st.builds(lambda n, said: claude("user", f"r{n}", [tool_result(f"t{n}", said)], n), small, words),
        st.builds(lambda said: {"type": "custom-title", "customTitle": said}, words),
    ),
    "codex": st.one_of(
        st.just(codex_header("c")),
        st.builds(codex_says, st.sampled_from(["user", "assistant", "developer"]), words, small),
        st.builds(lambda n: codex_tokens((n * 10, n, n), (10, 1, 1)), small),
        st.builds(lambda n: codex("turn_context", turn_id=str(n), model=f"m{n}"), small),
    ),
    "plain": st.builds(plain, words, small),
}


def steps(rows):
    content = st.lists(rows.map(lambda row: jsonl([row])) | st.sampled_from(["\n", "{broken\n", "[1]\r\n"]), max_size=6)
    actions = st.sampled_from(
        ["append"] * 4 + ["tear", "no line end", "rewrite", "truncate", "rename", "delete", "copy"]
    )
    return st.lists(
        st.tuples(actions, st.sampled_from("ab"), content.map("".join).map(str.encode)), min_size=2, max_size=7
    )


def apply(folder, action, name, content):
    """Yields after each state that a reader might see."""
    path, other = folder / f"{name}.jsonl", folder / f"{'b' if name == 'a' else 'a'}.jsonl"
    before = path.read_bytes() if path.exists() else b""
    if action in ("append", "tear", "no line end"):
        cut = {"append": 0, "tear": len(content) // 2, "no line end": max(len(content) - 1, 0)}[action]
        for share in (content[:cut], content[cut:]):
            with path.open("ab") as file:
                file.write(share)
            yield
    elif action in ("rewrite", "truncate"):
        path.write_bytes(content if action == "rewrite" else before[: len(before) // 2])
    elif action == "delete":
        path.unlink(missing_ok=True)
    elif path.exists():
        path.rename(other) if action == "rename" else shutil.copyfile(path, other)
    yield


def everything(home, folder):
    def placeless(message):
        for field in ("path", "source_path", "mtime"):
            if field in message.DESCRIPTOR.fields_by_name:
                message.ClearField(field)
        return message

    sessions = home.sessions(paths=folder)
    return (
        {name: placeless(session) for name, session in sessions.items()},
        {name: list(map(placeless, home.client.read_session(name, paths=folder, fresh=True))) for name in sessions},
        [placeless(match.record) for match in home.matches("a", paths=folder)],
        home.stats(paths=folder),
        home.tools(paths=folder),
        home.skipped(paths=folder),
    )


@pytest.mark.slow
def test_stepwise_equals_fresh(home):
    numbers = itertools.count()

    @examples(6)
    @given(st.sampled_from(list(ROWS)).flatmap(lambda shape: steps(ROWS[shape])))
    def check(history):
        number = next(numbers)
        grown = home.jsonl(f"grown{number}/logs/fixed.jsonl", [plain("always")]).parent
        for action, name, content in history:
            # Ids of its own keep each example's sessions from being kin to those of the others.
            content = content.replace(b'"uuid": "', b'"uuid": "%d' % number).replace(
                b'"id": "c"', b'"id": "c%d"' % number
            )
            for _ in apply(grown, action, name, content):
                home.stats(paths=grown)
        fresh = shutil.copytree(grown, home.path / f"fresh{number}/logs")
        assert everything(home, grown) == everything(home, fresh)

    check()
