"""Telling when Codex waits for an approval. It logs no prompt, but it logs the request and the rules."""

import re
import shlex
from dataclasses import dataclass, field

from backtrail_service.readers.values import Row, as_row, as_text, dig, unwrap
from backtrail_service.records import Piece

_PREFIX_HEADING = "Approved command prefix"
_PREFIX = re.compile(r'- (\[".*"\])$', re.MULTILINE)
_MOST_PREFIXES = 200
_LONGEST_PREFIX = 200


@dataclass
class ApprovalRules:
    """Knows whom a request to leave the sandbox goes to. Its fields are part of the reader's state."""

    asks_user: bool = False
    approved_prefixes: list[str] = field(default_factory=list)
    """Commands that the user has allowed for good."""

    def note_policy(self, context: Row) -> None:
        """Take the rules from a `turn_context`."""
        is_sandboxed = dig(context, "sandbox_policy", "type") != "danger-full-access"
        user_reviews = context.get("approvals_reviewer") in (None, "user")
        self.asks_user = context.get("approval_policy") == "on-request" and is_sandboxed and user_reviews

    def note_approved_prefixes(self, instructions: str) -> None:
        """Take the allowed commands that a developer message lists."""
        for listed in _PREFIX.findall(instructions.partition(_PREFIX_HEADING)[2]):
            words = unwrap(listed)
            if not isinstance(words, list):
                continue
            prefix = shlex.join(map(as_text, words))[:_LONGEST_PREFIX]
            if prefix not in self.approved_prefixes:
                self.approved_prefixes = [*self.approved_prefixes[-_MOST_PREFIXES:], prefix]

    def approval_request(self, call: Piece, arguments: object) -> str:
        """Return what the user is asked before this call runs, or an empty string."""
        if not (self.asks_user and call.command and "escalated" in call.text):
            return ""
        given = as_row(unwrap(arguments))
        if given.get("sandbox_permissions") != "require_escalated" and not given.get("with_escalated_permissions"):
            return ""
        if call.command.startswith(tuple(self.approved_prefixes)):
            return ""
        reason = as_text(given.get("justification")) or "Run this command?"
        return f"{reason} ({call.command})"
