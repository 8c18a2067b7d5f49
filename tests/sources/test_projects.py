import asyncio
import shutil
import subprocess
import threading

import pytest

from backtrail_service.ingest import project_finder
from backtrail_service.sources.projects import Survey, Workplace, plain_folder
from backtrail_service.sources.repositories import normalised_remote
from tests.support.logs import CLAUDE, CODEX, at, claude, claude_reply, codex, codex_says, tool_use

REMOTE = "git@example.org:Acme/app.git"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-C", folder, *arguments]
    subprocess.run(command, check=True, capture_output=True)


def repository(home, name, remote=""):
    folder = home.write(f"{name}/src/main.py", "").parents[1]
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", f"start {name}")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def worktree(main, folder):
    git(main, "worktree", "add", "--detach", folder)
    return folder


def ran(home, name, cwd, edited="", prompt="plum", second=0):
    rows = [claude("user", f"{name}-u", prompt, second, session=name, cwd=str(cwd))]
    if edited:
        rows.append(claude_reply(f"{name}-a", [tool_use("c", "Edit", file_path=str(edited))], session=name))
    home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def selected(home, **options):
    return sorted(session.session for session in home.client.sessions(fresh=True, **options))


def by_project(home):
    return {group.key: group.sessions for group in home.client.stats(by="project", fresh=True).finish().groups}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (REMOTE, "example.org/acme/app"),
        ("https://me:hunter2@example.org/acme/app.git/", "example.org/acme/app"),
        ("https://me:hun/te#r2@example.org/acme/app", "example.org/acme/app"),
        ("https://example.org/acme/app?token=hunter2", "example.org/acme/app"),
        ("me:hunter2@example.org:acme/app", "example.org/acme/app"),
        ("ssh://git@ssh.example.org:443/acme/app.git", "example.org/acme/app"),
        ("git@ssh.dev.azure.com:v3/acme/shop/app", "dev.azure.com/acme/shop/app"),
        ("https://acme@dev.azure.com/acme/shop/_git/app", "dev.azure.com/acme/shop/app"),
        ("/srv/me@work/app.git", ""),
        ("file:///srv/app.git", ""),
        ("C:\\code\\app", ""),
        ("https://[broken/app", ""),
    ],
)
def test_a_remote_has_one_spelling_and_no_credentials(url, expected):
    assert normalised_remote(url) == expected


@pytest.mark.slow
@pytest.mark.parametrize("remote", [REMOTE, ""])
def test_a_project_outlives_its_worktrees_and_a_move(home, remote):
    app = repository(home, "app", remote)
    gate = worktree(app, home.path / "gate")
    ran(home, "top", app)
    ran(home, "gate", gate, edited=gate / "src/main.py")
    ran(home, "below", gate / "src")
    ran(home, "other", repository(home, "other"), edited=home.path / "other/src/main.py")
    assert selected(home, project=app) == ["below", "gate", "top"]

    git(app, "worktree", "remove", gate)
    moved = app.rename(home.path / "moved")
    ran(home, "gate", gate, edited=gate / "src/main.py", prompt="the log is read again")
    ran(home, "later", moved, second=60)

    for folder in (moved, app, gate):
        assert selected(home, project=folder) == ["below", "gate", "later", "top"]
    assert selected(home, project=moved / "src") == ["below"]
    assert selected(home, project=gate / "src") == ["below"]
    assert selected(home, file=moved / "src/main.py") == ["gate"]
    assert by_project(home) == {str(moved): 4, str(home.path / "other"): 1}


def test_a_worktree_that_went_before_its_log_was_read_is_still_selected(home):
    app = repository(home, "app", REMOTE)
    shutil.rmtree(worktree(app, home.path / "hot fix"))
    ran(home, "deleted", home.path / "hot fix/src")
    ran(home, "nested", app / ".claude/worktrees/valve/src")
    (home.path / "link").symlink_to(app)
    ran(home, "linked", home.path / "link/src")
    assert selected(home, project=app / "src") == ["deleted", "linked", "nested"]


def test_a_project_stays_one_when_it_gets_a_remote(home):
    app = repository(home, "app")
    ran(home, "before", app)
    assert selected(home) == ["before"]
    git(app, "remote", "add", "origin", REMOTE)
    ran(home, "after", app)
    assert by_project(home) == {str(app): 2}
    assert selected(home, project=app.rename(home.path / "moved")) == ["after", "before"]


def test_a_folder_that_is_not_here_goes_by_the_remote_in_its_log(home):
    app = repository(home, "app", REMOTE)
    repo = {"repository_url": "https://me:hunter2@example.org/acme/app"}
    header = codex("session_meta", id="far", timestamp=at(0), cwd="/elsewhere/checkout", git=repo)
    home.jsonl(f"{CODEX}/far.jsonl", [header, codex_says("user", "plum")])
    (session,) = home.client.sessions(project=app, fresh=True)
    assert session.project_id == "example.org/acme/app"
    assert session.project_name == "app"
    assert selected(home, project="example.org/acme/app") == ["far"]
    assert selected(home, project=app / "src") == []


def test_a_folder_from_a_label_has_its_project(home):
    app = repository(home, "app", REMOTE)
    gate = worktree(app, home.path / "gate")
    storage = ".config/Code/User/globalStorage/saoudrizwan.claude-dev"
    home.write(f"{storage}/tasks/17/api_conversation_history.json", [{"role": "user", "content": "plum"}])
    assert selected(home) == ["17"]
    home.write(
        f"{storage}/state/taskHistory.json", [{"id": "17", "task": "plum", "cwdOnTaskInitialization": str(gate)}]
    )
    assert selected(home, project=app) == ["17"]
    git(app, "worktree", "remove", gate)
    assert selected(home, project=app) == ["17"]


@pytest.mark.slow
def test_windows_and_wsl_spellings_select_the_same_sessions(home):
    ran(home, "windows", "C:\\Code\\app", edited="C:\\Code\\app\\main.py")
    ran(home, "mounted", "/mnt/c/code/app/src", edited="../main.py")
    ran(home, "neighbour", "C:\\code\\apple")
    ran(home, "linux", "/srv/shop")
    ran(home, "share", "\\\\wsl$\\Ubuntu\\srv\\shop")
    for folder in ("C:\\code\\app", "c:/code/app/", "/mnt/c/code/app", "\\\\?\\C:\\code\\app"):
        assert selected(home, project=folder) == ["mounted", "windows"]
        assert selected(home, file=f"{folder}/main.py") == ["mounted", "windows"]
    for folder in ("/srv/shop", "\\\\wsl$\\Ubuntu\\srv\\shop", "\\\\wsl.localhost\\Ubuntu\\srv\\shop"):
        assert selected(home, project=folder) == ["linux", "share"]
    assert selected(home, project="/srv/SHOP") == []
    assert sorted(by_project(home).values()) == [1, 1, 1, 2]


def test_an_excluded_project_is_kept_out_in_all_its_checkouts(home):
    app = repository(home, "app", REMOTE)
    shop = repository(home, "shop")
    ran(home, "stored", worktree(app, home.path / "gate"))
    ran(home, "shop", shop)
    ran(home, "trial", worktree(shop, home.path / "trial"))
    ran(home, "windows", "D:\\Private\\diary")
    assert len(selected(home)) == 4
    shutil.rmtree(home.path / "gate")
    home.configure(exclude={"projects": [str(app), str(home.path / "trial"), "d:/private"]})
    ran(home, "clone", repository(home, "clone", "https://example.org/acme/app"))
    assert selected(home) == ["shop"]


def test_a_folder_that_hangs_holds_up_no_other(monkeypatch):
    disk_is_back = threading.Event()

    def project(survey, place):
        if place.cwd == "/hung":
            disk_is_back.wait()
        return plain_folder(place.cwd)

    async def look_twice():
        finder = project_finder.ProjectFinder()
        places = [Workplace("/hung"), Workplace("/fine")]
        while_hung = await finder.find(places)
        disk_is_back.set()
        while len(await finder.find(places)) < len(places):
            await asyncio.sleep(0)
        finder.close()
        return while_hung

    monkeypatch.setattr(Survey, "project", project)
    monkeypatch.setattr(project_finder, "_PATIENCE_S", 0.5)
    assert list(asyncio.run(look_twice())) == [Workplace("/fine")]
