"""What a search that found nothing tells a model. Whatever comes from the logs stays behind the fence."""

from backtrail.mcp.replies import Reply, bounded, json_line
from backtrail.v1.common_pb2 import Coverage
from backtrail.v1.logs_pb2 import SearchHints


def miss_reply(hints: SearchHints, is_ranked: bool, coverage: Coverage) -> Reply:
    remarks = ["No matches."]
    lines = []
    advice = {"did_you_mean": {each.typed: each.meant for each in hints.spellings}, "words": list(hints.words)}
    if shown := bounded(advice):
        lines.append(json_line(shown))
    if not hints.ranked_ready:
        remarks.append("The ranked index is still being built, so spellings and close sessions were not looked for.")
    if hints.spellings:
        remarks.append("A word may be misspelled: see did_you_mean.")
    if hints.words:
        remarks.append('A search with mode="exact", no query and the `words` below does match.')
    for match in hints.closest:
        record = match.record
        facts = {
            "closest_session": record.session,
            "agent": record.agent or record.source,
            "machine": record.machine,
            "title": match.session.title,
            "time": record.time,
            "pointer": record.pointer,
            "snippet": record.text,
        }
        lines.append(json_line(bounded(facts)))
    if hints.closest:
        remarks.append("The closest sessions are below.")
    if not is_ranked:
        remarks.append('mode="ranked" finds the sessions that fit best, with any of the words.')
    return Reply(" ".join(remarks), lines, coverage=coverage)
