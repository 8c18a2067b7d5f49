"""What each turn cost. Logs do not tie a model request to a prompt, so its time decides."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace

from backtrail_service.index import Filter
from backtrail_service.query.sums import Totals
from backtrail_service.records import Part, Record
from backtrail_service.results import RecordId
from backtrail_service.views import View


async def turn_costs(view: View, records: dict[RecordId, Record]) -> dict[RecordId, Totals]:
    """Return the requests that followed each prompt among some messages in a row, by the prompt's id."""
    prompts: dict[int, dict[RecordId, Record]] = defaultdict(dict)
    for record_id, record in records.items():
        if _is_dated_prompt(record):
            prompts[record_id.session][record_id] = record
    costs: dict[RecordId, Totals] = {}
    for session, its_prompts in prompts.items():
        costs |= await _costs_in_session(view, session, its_prompts)
    return costs


def _is_dated_prompt(record: Record) -> bool:
    is_prompt = record.part == Part.MESSAGE and record.role == "user"
    return is_prompt and bool(record.time.instant) and "time_guessed" not in record.meta


async def _costs_in_session(view: View, session: int, prompts: dict[RecordId, Record]) -> dict[RecordId, Totals]:
    where = Filter(view.filter.sources).only([session])
    in_order = sorted(prompts, key=lambda each: (prompts[each].time.instant, prompts[each].place))
    starts = [prompts[each].time.instant for each in in_order]
    end = await _next_prompt_at(view, where, max(prompt.place for prompt in prompts.values()))
    costs: dict[RecordId, Totals] = defaultdict(Totals)
    for spent in await view.index.requests(replace(where, since=starts[0], until=end)):
        costs[in_order[bisect_right(starts, spent.first) - 1]].add_spending(spent)
    return costs


async def _next_prompt_at(view: View, where: Filter, place: int) -> int | None:
    """Return the time of the first prompt after a place; None if there is none."""
    later = [prompt.id for prompt in await view.index.prompts(where.sessions or ()) if prompt.place > place]
    found = await view.index.fetch(replace(where, inherited=True), later[:1], view.masker)
    return next((record.time.instant or None for record in found.values()), None)
