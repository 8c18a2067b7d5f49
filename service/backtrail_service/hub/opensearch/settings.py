"""How to reach the cluster, from the `BACKTRAIL_OPENSEARCH*` variables. Importing this needs no extra."""

import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from backtrail_service.errors import InvalidArgumentError

VARIABLE = "BACKTRAIL_OPENSEARCH"
_PREFIX = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")
_MOST_SHARDS = 1024


@dataclass(frozen=True)
class Settings:
    urls: tuple[str, ...]
    prefix: str = "backtrail"
    """Begins the name of each index."""
    user: str = ""
    password: str = field(default="", repr=False)
    ca: str = ""
    cert: str = ""
    key: str = ""
    shards: int = 3
    """Of the records. Like `replicas`, it counts only when the indices are made."""
    replicas: int | None = None
    """None for one replica wherever there is a second node."""

    def tls(self) -> ssl.SSLContext:
        """Return the context for `https` nodes. It always checks their certificates."""
        try:
            context = ssl.create_default_context(cafile=self.ca or None)
            if self.cert:
                context.load_cert_chain(self.cert, self.key or None)
        except OSError as error:
            raise InvalidArgumentError(f"{VARIABLE}_CA, _CERT or _KEY names no usable PEM file: {error}") from None
        return context


def from_environment(environment: Mapping[str, str] = os.environ) -> Settings:
    """Read the settings, and refuse those that cannot work."""

    def setting(name: str) -> str:
        return environment.get(f"{VARIABLE}_{name}", "")

    settings = Settings(
        urls=tuple(_url(each.strip()) for each in environment.get(VARIABLE, "").strip(", ").split(",")),
        prefix=setting("PREFIX") or Settings.prefix,
        user=setting("USER"),
        password=_password(setting("PASSWORD"), setting("PASSWORD_FILE")),
        ca=setting("CA"),
        cert=setting("CERT"),
        key=setting("KEY"),
        shards=_number("SHARDS", setting("SHARDS"), least=1) if setting("SHARDS") else Settings.shards,
        replicas=_number("REPLICAS", setting("REPLICAS"), least=0) if setting("REPLICAS") else None,
    )
    if not _PREFIX.fullmatch(settings.prefix):
        raise InvalidArgumentError(f"{VARIABLE}_PREFIX takes up to 100 small letters, digits, - and _")
    if bool(settings.user) != bool(settings.password):
        raise InvalidArgumentError(f"{VARIABLE}_USER goes with _PASSWORD or _PASSWORD_FILE; set both or neither")
    if settings.key and not settings.cert:
        raise InvalidArgumentError(f"{VARIABLE}_KEY needs {VARIABLE}_CERT")
    if (settings.ca or settings.cert) and any(url.startswith("http:") for url in settings.urls):
        raise InvalidArgumentError(f"{VARIABLE}_CA and _CERT need https:// URLs in {VARIABLE}")
    return settings


def _url(text: str) -> str:
    """Check a node's URL. No message quotes it, since it may hold a password."""
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InvalidArgumentError(f"{VARIABLE} takes URLs such as https://host:9200, separated by commas")
    if "@" in parts.netloc:
        raise InvalidArgumentError(f"give credentials in {VARIABLE}_USER and _PASSWORD_FILE, not in the URL")
    return parts.geturl().rstrip("/")


def _password(given: str, path: str) -> str:
    if not path:
        return given
    if given:
        raise InvalidArgumentError(f"set {VARIABLE}_PASSWORD or {VARIABLE}_PASSWORD_FILE, not both")
    try:
        return Path(path).read_text(encoding="utf-8").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        raise InvalidArgumentError(f"{VARIABLE}_PASSWORD_FILE cannot be read: {error}") from None


def _number(name: str, text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,4}", text) or not least <= int(text) <= _MOST_SHARDS:
        raise InvalidArgumentError(f"{VARIABLE}_{name} takes a number from {least} to {_MOST_SHARDS}")
    return int(text)
