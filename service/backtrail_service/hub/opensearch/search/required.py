"""What a match must contain, as a query. It may select more than that, and never less."""

from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.queries import all_of, any_of, equals
from backtrail_service.hub.opensearch.search import grams
from backtrail_service.hub.opensearch.search.fields import JOINTS, SIGNATURE
from backtrail_service.matching.folding import HAS_OUTLINE
from backtrail_service.matching.required import AllOf, RequiredText

_MOST_TEXTS = 96
_JOINTS_A_TEXT = 4
"""With a script for each text, that stays well under the cluster's 1,024 clauses."""
_HASHES_A_TEXT = 64
_HAS_BITS = f"""
    ScriptDocValues.BytesRefs values = doc['{SIGNATURE}'];
    if (values.size() == 0) {{ return false; }}
    BytesRef signature = values.get(0);
    int mask = signature.length * 8 - 1;
    List hashes = params.hashes;
    for (int each = 0; each < hashes.size(); each++) {{
        int bit = (int) hashes.get(each) & mask;
        if ((signature.bytes[signature.offset + (bit >> 3)] >> (bit & 7) & 1) == 0) {{ return false; }}
    }}
    return true;
"""


def may_hold(required: RequiredText, most_texts: int = _MOST_TEXTS) -> Json:
    """Select the records that may hold what is required, by at most so many of its texts."""
    if isinstance(required, bytes):
        return _may_hold_text(required)
    if isinstance(required, AllOf):
        parts = sorted(required.parts, key=_shortest_text, reverse=True)[: max(most_texts // 4, 1)]
        return all_of(*(may_hold(part, most_texts // len(parts)) for part in parts))
    if len(required.parts) > most_texts:
        return all_of()
    return any_of(*(may_hold(part, most_texts // len(required.parts)) for part in required.parts))


def _shortest_text(required: RequiredText) -> int:
    """Return how long a text is sure to be required. A longer one rules out more."""
    if isinstance(required, bytes):
        return len(required)
    lengths = map(_shortest_text, required.parts)
    return max(lengths) if isinstance(required, AllOf) else min(lengths)


def _may_hold_text(folded: bytes) -> Json:
    if folded == HAS_OUTLINE:
        return equals(JOINTS, grams.OUTLINED)
    tests = [equals(JOINTS, joint) for joint in grams.joints(folded).split()[:_JOINTS_A_TEXT]]
    if hashes := grams.query_hashes(folded, _HASHES_A_TEXT):
        tests.append({"script": {"script": {"source": _HAS_BITS, "params": {"hashes": hashes}}}})
    return all_of(*tests)
