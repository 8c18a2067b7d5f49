"""Sessions that a release stored get their projects."""

import shutil

from tests.release.programs import TODAY, scratch_home
from tests.sources.test_projects import REMOTE, git, ran, repository, worktree
from tests.support.logs import CLAUDE


def test_an_archived_session_gets_its_project_and_an_old_exclusion_spares_it(release):
    with scratch_home() as home:
        app = repository(home, "app", REMOTE)
        gate = worktree(app, home.path / "gate")
        home.configure(exclude={"projects": [str(app)]})
        ran(home, "archived", gate)
        assert len(release.json("scan")["rows"]) == 1
        shutil.rmtree(home.path / CLAUDE)
        release.json("scan")
        home.stop()

        TODAY.json("scan")
        git(app, "worktree", "remove", gate)
        (row,) = TODAY.json("scan", "--project", str(app))["rows"]
        assert row["project_id"] == "example.org/acme/app"
