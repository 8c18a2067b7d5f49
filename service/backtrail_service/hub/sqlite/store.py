"""The local store, with what a hub asks of it besides."""

from backtrail_service.errors import PreconditionError
from backtrail_service.hub.sqlite import machines, schema
from backtrail_service.sources.model import Source
from backtrail_service.store.store import Store


class HubStore(Store):
    pushed_sources: dict[int, Source]
    """The sources of all machines, by id. It is replaced before `sources_revision` rises."""

    def _load_sources(self) -> None:
        self.pushed_sources = machines.sources(self._db)
        self.sources_revision += 1

    def _prepare(self) -> None:
        # A daemon that loses a commit reads its logs again. A hub has told a machine that the commit is safe.
        self._db.execute("PRAGMA synchronous = FULL")
        schema.migrate(self._db, self.path)

    def _replace_damaged(self) -> None:
        raise PreconditionError(
            f"{self.path} is damaged. Restore {self.folder} from a backup, or move it away and add the tokens again; "
            "either way, machines then push what the hub lacks"
        )
