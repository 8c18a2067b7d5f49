import subprocess

from tests.support.logs import CLAUDE, claude


def test_a_project_has_its_subfolders_and_worktrees(home):
    shop = home.path / "shop"
    branch = home.path / "shop-fix"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-C", shop]
    (shop / "api").mkdir(parents=True)
    for command in (["init"], ["commit", "--allow-empty", "-m", "Begin"], ["worktree", "add", branch]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    for name, cwd in {"top": shop, "below": shop / "api", "tree": branch, "other": home.path / "shopping"}.items():
        home.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", name, "hello", session=name, cwd=str(cwd))])
    assert set(home.sessions(project="shop")) == {"top", "below", "tree"}
    assert set(home.sessions(project=branch)) == {"top", "below", "tree"}
    assert set(home.sessions(project="shop/api")) == {"below"}
    by_project = {group.key: group.sessions for group in home.stats(by="project").groups}
    assert by_project == {str(shop): 3, str(home.path / "shopping"): 1}
