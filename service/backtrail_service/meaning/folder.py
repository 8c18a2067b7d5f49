"""Where a caller's models lie, and whether they can be used."""

import json
import sys
import unicodedata
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import xxhash

from backtrail_service.errors import PreconditionError
from backtrail_service.meaning.catalogue import ENGLISH, MODELS, MULTILINGUAL, RERANKER, Model
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config

GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
MANIFEST_FILE = "manifest.json"

# Raise it when the graph changes, and models must be installed again.
_FORMAT = 1
_REMEMBERED_CALLERS = 32
_LIBRARIES = ("onnxruntime", "onnx", "safetensors", "tokenizers", "huggingface_hub")


class ModelError(PreconditionError):
    """The models cannot be used. The message says what to do."""


class LocalModel(NamedTuple):
    """A model's place on disk, whether or not it is installed there."""

    model: Model
    folder: Path

    @property
    def is_present(self) -> bool:
        return self.folder.is_dir()

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in (GRAPH_FILE, TOKENIZER_FILE, MANIFEST_FILE)]

    def is_sound(self) -> bool:
        """Tell whether its files are as they were installed. This reads them whole."""
        try:
            return bool(json.loads((self.folder / MANIFEST_FILE).read_bytes()) == self._manifest())
        except (OSError, ValueError):
            return False

    def seal(self) -> None:
        """Write the manifest that `is_sound` goes by."""
        (self.folder / MANIFEST_FILE).write_text(json.dumps(self._manifest(), indent=2))

    def damage_error(self) -> ModelError:
        return ModelError(f"the model in {self.folder} is damaged; `backtrail model install` mends it", "MODEL_DAMAGED")

    def _manifest(self) -> dict[str, object]:
        return {
            "format": _FORMAT,
            "repository": self.model.repository,
            "revision": self.model.revision,
            "xxh3": {name: _digest(self.folder / name) for name in (GRAPH_FILE, TOKENIZER_FILE)},
        }


class Models(NamedTuple):
    """The models that a caller's settings ask for."""

    folder: Path
    is_multilingual: bool = False

    @property
    def reranker(self) -> LocalModel:
        return self.place_of(RERANKER)

    @property
    def embedder(self) -> LocalModel:
        return self.place_of(MULTILINGUAL if self.is_multilingual else ENGLISH)

    @property
    def needed(self) -> list[LocalModel]:
        return [self.reranker, self.embedder]

    @property
    def present(self) -> list[LocalModel]:
        """All that the folder holds, needed or not. With none, the user has not asked for search by meaning."""
        return [local for local in map(self.place_of, MODELS) if local.is_present]

    def place_of(self, model: Model) -> LocalModel:
        return LocalModel(model, self.folder / model.name)

    def check(self) -> None:
        """Raise a ModelError if a library or a model is missing. Damage shows when a model is loaded."""
        check_extra()
        for local in self.needed:
            if not local.is_present:
                message = f"the model {local.model.name} is not installed; `backtrail model install` downloads it"
                raise ModelError(message, "MODEL_MISSING")

    def check_language(self, question: str) -> None:
        """Raise a ModelError for a script that the embedder cannot read: all such texts would seem alike to it."""
        if not self.is_multilingual and not is_latin(question):
            message = 'the model reads English; set "multilingual": true in the config for other languages'
            raise ModelError(message, "MODEL_LANGUAGE")


def models_for(caller: Caller, config: Config) -> Models:
    return Models(_models_folder(caller), config.multilingual)


@lru_cache(_REMEMBERED_CALLERS)
def _models_folder(caller: Caller) -> Path:
    """Return where the caller's models lie. Each call asks, and making a path is slow."""
    return Path(caller.variable_path("BACKTRAIL_MODELS") or Path(_cache_folder(caller), "backtrail", "models"))


def check_extra() -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise ModelError("search by meaning needs the extra: install `backtrail[meaning]`", "NO_MEANING_EXTRA")


def is_latin(text: str) -> bool:
    """Tell whether at least half of a text's letters are Latin."""
    letters = [character for character in text if character.isalpha()]
    latin = [letter for letter in letters if "LATIN" in unicodedata.name(letter, "")]
    return 2 * len(latin) >= len(letters)


def _cache_folder(caller: Caller) -> str:
    # platformdirs reads this process's variables, and here the caller's count.
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, "~/.cache")
    return caller.variable_path("XDG_CACHE_HOME") or caller.absolute(usual)


def _digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
