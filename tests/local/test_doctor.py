import pytest

from tests.support.harness import eventually
from tests.support.logs import CLAUDE, OPENCODE, claude, plain


def findings(home, **options):
    return {
        (check.name, check.status) for check in home.client.diagnose(**options) if check.status in ("fault", "warning")
    }


@pytest.mark.slow
def test_a_home_is_healthy_even_if_its_logs_speak_of_faults(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "ERROR: is damaged, cannot be read, permission denied")])
    own.write(".codex/memories/note.md", "# A note")
    report = eventually(lambda: (found := own.json("doctor", "--deep"))["last_daily_check"] and found)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"]
    assert checks["root claude-projects"]["saw"] == "1 file, 1 item"
    assert checks["root codex-notes"]["status"] == "unknown"
    assert checks["sample"]["status"] == "ok"
    assert all(check["where"] for check in report["checks"])
    assert all(check["saw"] for check in report["checks"])


@pytest.mark.slow
def test_a_file_without_messages_is_named_even_beside_sound_ones(own):
    own.jsonl(f"{CLAUDE}/sound.jsonl", [claude("user", "u", "hello")])
    claimed = own.jsonl(f"{CLAUDE}/claimed.jsonl", [{"type": "custom-title", "customTitle": "Only a title"}])
    unknown = own.jsonl(f"{CLAUDE}/unknown.jsonl", [{"event": 7}])
    named = {check.where for check in own.client.diagnose() if "holds no message" in check.saw}
    assert named == {str(claimed), str(unknown)}


@pytest.mark.slow
def test_faults_in_sources_and_config_are_found(own):
    own.write(OPENCODE, b"not a database" * 100)
    own.jsonl(f"{CLAUDE}/foreign.jsonl", [plain("hello")])
    assert findings(own) == {("file", "fault"), ("root opencode-db", "fault"), ("file", "warning")}
    assert own.run("doctor").returncode == 1
    own.configure(keep_deleted="perhaps")
    checks = {(check.name, check.status) for check in own.client.diagnose()}
    assert {("config", "fault"), ("roots", "unknown"), ("store", "ok")} <= checks
