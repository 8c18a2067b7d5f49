"""Between a file's bytes and its document."""

from codecs import BOM_UTF8
from collections.abc import Callable

from backtrail_service.wiring import files
from backtrail_service.wiring.document import Document, TextDocument
from backtrail_service.wiring.json_document import JsonDocument
from backtrail_service.wiring.model import Format, UnusableFileError
from backtrail_service.wiring.toml_document import TomlDocument

_DOCUMENTS: dict[Format, Callable[[str], Document]] = {"json": JsonDocument, "toml": TomlDocument, "text": TextDocument}


def parse(content: bytes | None, file_format: Format) -> Document:
    try:
        text = (content or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UnusableFileError("it is not UTF-8") from None
    return _DOCUMENTS[file_format](text)


def encode(document: Document, original: bytes | None) -> bytes:
    """Return the document's bytes, with a byte order mark if the original had one."""
    has_mark = (original or b"").startswith(BOM_UTF8)
    return document.text.encode("utf-8-sig" if has_mark else "utf-8")


def read_document(path: str, file_format: Format) -> Document:
    return parse(files.read(path), file_format)
