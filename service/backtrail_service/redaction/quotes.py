"""Masking what was taken from a text, such as a command from its call, or a title from its prompt.

Out of its context a secret may no longer look like one, so whatever is masked in the text is masked in its quotes.
"""

import json
from functools import cached_property

from backtrail_service.redaction.masking import Masker, moved, replaced
from backtrail_service.redaction.model import STARS

_SHORTEST_SECRET = 6
_MOST_SECRETS = 1000
"""Looking for each in a quote costs a pass over it. With more, a quote that is no part of the text is masked whole."""


class MaskedText:
    def __init__(self, text: bytes, masker: Masker) -> None:
        self._text = text
        self._masker = masker
        self.spans = masker.spans(text)
        self.masked = replaced(text, self.spans)

    def quote(self, part: str) -> str:
        """Return a part of the text, or something made from it, without the text's secrets or any of its own."""
        if self.spans and part:
            part = self._without_secrets(part.encode()).decode(errors="replace")
        return self._masker.mask(part)

    def _without_secrets(self, part: bytes) -> bytes:
        found = self._text.find(part)
        if found >= 0:
            start, end = moved(found, found + len(part), self.spans)
            return self.masked[start:end]
        if len(self._secrets) > _MOST_SECRETS:
            return STARS
        for secret in self._secrets:
            part = part.replace(secret, STARS)
        return part

    @cached_property
    def _secrets(self) -> list[bytes]:
        """The text's secrets, their lines, and both as they are outside JSON. The longest is first."""
        secrets = set()
        for span in self.spans:
            secret = self._text[span.start : span.end]
            if span.replacement.endswith(STARS) and span.replacement != STARS:  # it begins at an assignment's sign
                secrets.add(secret.lstrip(b"\"'=:> \t").rstrip(b"\"'"))
            for spelling in (secret, _unescaped(secret)):
                secrets.add(spelling)
                secrets.update(line.strip() for line in spelling.splitlines() if len(line.strip()) >= _SHORTEST_SECRET)
        return sorted(filter(None, secrets), key=lambda secret: (-len(secret), secret))


def _unescaped(secret: bytes) -> bytes:
    try:
        text: str = json.loads(b'"' + secret + b'"')
    except ValueError:
        return secret
    return text.encode(errors="replace")
