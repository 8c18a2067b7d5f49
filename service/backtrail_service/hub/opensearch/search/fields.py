"""The fields of a record's document that exist to be searched: their analysers, their mapping and their values."""

import base64
import string

from backtrail_service.deltas import PushedRecord
from backtrail_service.facts import Status
from backtrail_service.hub.opensearch.search.grams import evidence
from backtrail_service.ranking.parts import RANKED_PARTS
from backtrail_service.ranking.texts import call_words, conversation_words, failure_words
from backtrail_service.records import Part

JOINTS = "joints"
SIGNATURE = "signature"
WORDS = "words"
RANKED_AS = "ranked_as"
TEXT_BYTES = "text_bytes"

CONVERSATION = "conversation"
TOOL_TEXT = "tool"

_ANALYZERS = {
    "stems": {"tokenizer": "whitespace", "filter": ["asciifolding", "porter_stem"]},
    "words": {"tokenizer": "whitespace", "filter": ["asciifolding"]},
    # Words are kept beside their stems, so that a slip can be matched with them.
    "words_and_stems": {
        "tokenizer": "whitespace",
        "filter": ["asciifolding", "keyword_repeat", "porter_stem", "remove_duplicates"],
    },
}
SETTINGS = {"analysis": {"analyzer": _ANALYZERS}}
"""To add to the index's settings."""

MAPPING = {
    JOINTS: {"type": "text", "analyzer": "whitespace", "index_options": "docs", "norms": False},
    SIGNATURE: {"type": "binary", "doc_values": True},
    WORDS: {"type": "text", "analyzer": "words_and_stems", "search_analyzer": "stems", "index_options": "docs"},
    RANKED_AS: {"type": "keyword"},
    TEXT_BYTES: {"type": "integer", "index": False},
}
"""To add to the index's properties. They stay in the source: to leave one out, the cluster would store it twice."""

NOT_READ = f"{JOINTS},{SIGNATURE},{WORDS}"
"""A value for `_source_excludes`, where a document is not read to be written again."""

_SEPARATORS = string.punctuation.encode() + bytes(range(32)) + b"\x7f"
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


def values(record: PushedRecord) -> dict[str, object]:
    """Return what to add to a record's document."""
    if record.part is None:
        return {}
    text = record.text.encode(errors="replace")
    terms, signature = evidence(text)
    found: dict[str, object] = {JOINTS: terms, SIGNATURE: base64.b64encode(signature).decode(), TEXT_BYTES: len(text)}
    if record.part in RANKED_PARTS:
        time = record.time.written if record.time.instant else ""
        return found | {RANKED_AS: CONVERSATION, WORDS: _distinct(conversation_words(record.text, time))}
    if record.echo:
        return found
    if record.part is Part.TOOL_CALL and (record.command or record.files):
        return found | {RANKED_AS: TOOL_TEXT, WORDS: _distinct(call_words(record.command, record.files))}
    if record.part is Part.TOOL_RESULT and record.outcome and record.outcome.status is Status.FAILED:
        return found | {RANKED_AS: TOOL_TEXT, WORDS: _distinct(failure_words(text, record.header))}
    return found


def _distinct(words: str) -> str:
    """Return each word once, in lower case. Ranking asks only whether a record has a word."""
    split = words.lower().encode(errors="replace").translate(_TO_SPACES).split()
    return b" ".join(dict.fromkeys(split)).decode()
