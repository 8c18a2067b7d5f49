"""Views of this machine's logs. Opening one resolves the caller's sources, and reads what is new in them."""

from dataclasses import dataclass, replace
from functools import lru_cache

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.index import Index, OnProgress
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.local import processes
from backtrail_service.local.choice import SourceChoice, SourceFilter
from backtrail_service.local.early import EarlyEnd
from backtrail_service.local.locate import locate
from backtrail_service.meaning.folder import models_for
from backtrail_service.query.scope import check_scope, filter_for
from backtrail_service.readers import registry
from backtrail_service.records import Problem
from backtrail_service.redaction.masking import masker
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.resolve import Resolved
from backtrail_service.store.write import states
from backtrail_service.views import Coverage, Scope, Skipped, Suffices, Unread, View

_CACHED_CHOICES = 16
_DEFAULT_SOURCES = SourceFilter(sources=(), agents=(), kinds=(), formats=())


@dataclass
class LocalView(View):
    resolved: Resolved
    set_aside: str
    """Where a damaged store went, if this process found one."""

    async def full_coverage(self) -> Coverage:
        coverage = await super().full_coverage()
        problems = list(registry.plugins().failures)
        if self.set_aside:
            reason = "is a damaged store that was set aside; all that was readable is kept"
            problems.append(Problem(self.set_aside, reason))
        skipped = coverage.skipped + [Skipped("", problem) for problem in problems]
        return coverage._replace(skipped=skipped, warnings=self.resolved.config.warnings)


class LocalViews:
    def __init__(self, indexer: Indexer, index: Index) -> None:
        self.indexer = indexer
        self.index = index
        self._cached_choice = lru_cache(_CACHED_CHOICES)(SourceChoice)
        self._status_files = processes.StatusFiles()

    @property
    def sources_revision(self) -> int:
        return self.indexer.store.sources_revision

    def note_watcher(self) -> None:
        self.indexer.watcher.stay_alert()

    async def open(
        self,
        scope: Scope,
        on_progress: OnProgress | None = None,
        may_be_empty: bool = False,
        suffices: Suffices | None = None,
    ) -> LocalView:
        if scope.machines:
            raise InvalidArgumentError("only a hub knows machines; add --hub", "NO_HUB")
        check_scope(scope, _known_agents() if scope.agents else ())
        paths = _named_paths(scope)
        named_logs = self.indexer.named_projects.found
        resolved = await self.indexer.resolve(scope.caller, paths, scope.fresh, may_be_empty)
        await self.indexer.enforce_exclusions(resolved.config)

        wanted = SourceFilter(scope.sources, scope.agents, scope.kinds, scope.formats)
        # Named paths are resolved anew each time, and count as used only when they are tracked anew.
        choose = SourceChoice if paths else self._cached_choice
        choice = choose(self.indexer, resolved, wanted)
        unread = await self._update(choice, scope, on_progress, suffices)
        if not paths:
            await self._look_in_named_projects(scope, resolved, on_progress)
            if self.indexer.named_projects.found is not named_logs:
                choice = choose(self.indexer, await self.indexer.resolve(scope.caller), wanted)
                unread = await self._update(choice, scope, on_progress, suffices)
        if not choice.coverage.sources and not may_be_empty and not paths:
            await self._complain_if_nothing_is_found(scope.caller)
        return await self._view_of(choice, scope, unread)

    async def _update(
        self, choice: SourceChoice, scope: Scope, on_progress: OnProgress | None, suffices: Suffices | None
    ) -> Unread | None:
        """Wait until the chosen sources are read, or enough of them. Return what is left unread."""
        if suffices is None or scope.narrows:  # a session or a project is looked up among all
            await choice.update(scope.fresh, on_progress)
            return None

        async def is_enough(unread: Unread) -> bool:
            choice.sum_up_midway()
            return await suffices(await self._view_of(choice, scope, unread), unread.newest)

        early_end = EarlyEnd(self.indexer.store, is_enough)
        await choice.update(scope.fresh, on_progress, early_end.is_due)
        return early_end.unread

    async def _view_of(self, choice: SourceChoice, scope: Scope, unread: Unread | None) -> LocalView:
        sources = choice.by_id
        coverage = choice.coverage._replace(unread=unread)
        config = choice.resolved.config
        return LocalView(
            scope=scope,
            index=self.index,
            filter=await filter_for(self.index, scope, sources),
            sources=sources,
            masker=masker(scope.masked, config.mask_patterns),
            coverage=coverage,
            models=models_for(scope.caller, config),
            resolved=choice.resolved,
            set_aside=self.indexer.store.set_aside,
        )

    async def check_processes(self, view: View) -> None:
        # The process ids in another home are those of another system.
        sources = {
            number: source
            for number, source in view.sources.items()
            if source.root == processes.ROOT and not source.is_foreign
        }
        if not sources:
            return
        store = self.indexer.store
        reports = await self._status_files.reports(sources.values())
        if await store.read(states.out_of_date, sources, reports):
            # What a process logged before it wrote its status, or died, may say more.
            await self.open(replace(view.scope, fresh=True), may_be_empty=True)
            await store.write(states.take_reports, sources, reports)

    async def _look_in_named_projects(self, scope: Scope, resolved: Resolved, on_progress: OnProgress | None) -> None:
        if not self.indexer.named_projects.agents.isdisjoint(scope.agents):
            # Other agents' sessions tell where this one's logs are.
            await self._cached_choice(self.indexer, resolved, _DEFAULT_SOURCES).update(scope.fresh, on_progress)
        await self.indexer.look_in_named_projects()

    async def _complain_if_nothing_is_found(self, caller: Caller) -> None:
        located = await locate(self.indexer, caller)
        if not located.sources:
            raise NotFoundError(
                "no agent logs were found. `backtrail locate` lists every place that was tried; "
                f'point elsewhere with --dir PATH, or add "sources" to {located.config.path}',
                "NO_SOURCES",
            )


def _known_agents() -> list[str]:
    return sorted({root.agent for root in registry.roots() if root.agent})


def _named_paths(scope: Scope) -> tuple[str, ...]:
    named_dir = scope.caller.environment.get("YOTTA_LOGS_DIR")
    if named_dir and not scope.paths:
        return (named_dir,)
    return scope.paths
