import dataclasses
import os

import pytest

from backtrail import BacktrailError
from backtrail_service.memory.settings import Settings
from backtrail_service.sources.config_keys import MEMORY_KEYS
from tests.conftest import daemon_data
from tests.support.logs import CLAUDE, claude, plain

# Once a daemon holds memories, an unknown key under "memory" is refused rather than warned of.
shared_data = pytest.fixture(daemon_data, scope="module", name="shared_data")


@pytest.fixture
def acme(home):
    """A home with a project, a session that ran in it, and another session."""
    project = home.write("clients/acme/.git/HEAD", "").parent.parent
    home.jsonl(f"{CLAUDE}/secret.jsonl", [claude("user", "u", "plum", session="secret", cwd=str(project))])
    home.jsonl(f"{CLAUDE}/open.jsonl", [claude("user", "v", "pear", session="open")])
    home.jsonl("bots/a.jsonl", [plain("fig")])
    return home


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"defaultScope": ["note"]}, 'did you mean "default_scope"'),
        ({"source": []}, 'did you mean "sources"'),
        ({"include": []}, '"include" is not a setting'),
        ({"projects": ["~/clients"]}, 'it belongs in "exclude"'),
        ({"sources": [{"path": "bots", "fromat": "json"}]}, 'did you mean "format"'),
        ({"sources": [{"path": "~/Bots"}]}, "letter case"),
        ({"memory": {"stale_days": 3}}, 'did you mean "stale_after_days"'),
        ({"tcp_may": [], "TCP_may": ["purge"]}, "given twice"),
        ({"exclude": {"projects": ["~/clients/acne"]}}, "does not exist"),
        ({"exclude": {"projects": ["~/Clients/*"]}}, "letter case"),
        ({"exclude": {"projects": ["$WORK_DIR/acme"]}}, "$WORK_DIR, which is not set"),
        ({"exclude": {"projects": ["**/acme"]}}, "to match anywhere"),
        ({"exclude": {"projects": ["bots/a.jsonl"]}}, 'belongs in "exclude.paths"'),
        ({"exclude": {"paths": ["~/clients/acme"]}}, 'use "exclude.projects"'),
        ({"exclude": {"paths": ["C:\temp"]}}, r"write \\t"),
        ({"mask_patterns": ["\bACME-[0-9]+\b"]}, "backspace"),
        ({"mask_patterns": [r"ACME-\\d+"]}, "looks for a backslash"),
        ({"mask_patterns": ["pa$$word"]}, "in the middle"),
        ({"mask_patterns": ["^ACME-[0-9]+$"]}, "nothing else"),
        ({"mask_patterns": ["/acme/i"]}, "slashes"),
    ],
)
def test_a_setting_without_effect_is_named(acme, settings, warning):
    acme.configure(**settings)
    (given,) = acme.coverage().warnings
    assert warning in given


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"excludes": {}}, "exclude"),
        ({"exlcude": {}}, "exclude"),
        ({"exclude.projects": []}, "exclude"),
        ({"ignore": []}, "exclude"),
        ({"exclude": {"porjects": []}}, "projects"),
        ({"sources": [{"path": "bots", "exclude": []}]}, "exclude"),
        ({"maskPatterns": []}, "mask_patterns"),
        ({"memory": {"mask_patterns": []}}, "mask_patterns"),
        ({"keep-deleted": False}, "keep_deleted"),
    ],
)
def test_a_near_miss_of_a_privacy_key_is_refused(acme, settings, meant):
    acme.configure(**settings)
    with pytest.raises(BacktrailError, match=f'did you mean "{meant}"'):
        acme.sessions()


def test_a_repeated_privacy_key_is_refused(acme):
    acme.write(".config/backtrail/config.json", '{"exclude": {"projects": ["/a"], "projects": ["/b"]}}')
    with pytest.raises(BacktrailError, match="given twice"):
        acme.sessions()


def test_broken_json_is_refused_with_its_place_and_usual_causes(acme):
    acme.write(".config/backtrail/config.json", "{\n// mine\n}")
    with pytest.raises(BacktrailError, match=r"line 2 .* no comments"):
        acme.sessions()


def test_right_settings_get_no_warning(acme):
    columns = {f"col_{name}": name for name in ("time", "role", "text", "session", "title")}
    acme.configure(
        _comment="mine",
        default_scope=["session"],
        sources=[{"path": "bots", "name": "b", "format": "jsonl", "kind": "session", "table": "t", **columns}],
        exclude={"projects": ["~/clients/*", "/*/scratch"], "paths": ["~/.claude/**/old-*"]},
        mask_patterns=[r"\bACME-\d+\b", r"\$\w+", "[a^$b]x", "(?m)^pin .*$", r"C:\\data", "/home/alice/", r"\Qa$b\E"],
        memory={"search_limit": 5},
    )
    assert acme.coverage().warnings == []


@pytest.mark.parametrize("folder", ["$HOME/clients", "${HOME}/clients", "$WORK_DIR", "${WORK_DIR}"])
def test_variables_in_paths_are_expanded(acme, folder):
    os.environ["WORK_DIR"] = str(acme.path / "clients")
    acme.configure(exclude={"projects": [f"{folder}/acme"]}, sources=[{"path": f"{folder}/../bots"}])
    assert set(acme.sessions()) == {"open", "a"}


def test_the_cli_passes_warnings_on(acme):
    acme.configure(sorces=[])
    assert '"sorces"' in acme.run("search", "plum").stderr
    assert '"sorces"' in acme.run("doctor").stdout
    assert '"sorces"' in acme.json("scan")["coverage"]["warnings"][0]


def test_a_mistyped_key_is_named_where_no_logs_are_found(home):
    home.configure(sorces=[{"path": "bots"}])
    assert '"sorces"' in home.run("search", "plum").stderr
    assert '"sorces"' in home.json("locate")["warnings"][0]


def test_the_known_memory_keys_are_the_settings():
    assert set(MEMORY_KEYS) == {field.name for field in dataclasses.fields(Settings)}
