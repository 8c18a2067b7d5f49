"""Running the models. This is the inside of a worker; `runner.py` is the outside."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrail_service.meaning.folder import GRAPH_FILE, TOKENIZER_FILE, LocalModel, ModelError
from backtrail_service.sources.stamps import Stamp, stamp_of

Floats = NDArray[np.float32]
Text = str | tuple[str, str]
"""An embedder takes a text, and a reranker a question with a passage."""

_MOST_TOKENS = {"embedder": 128, "reranker": 256}
_LOWEST_PRIORITY = 19


def run(emit: Callable[[Floats], None], local: LocalModel, texts: Sequence[Text], threads: int) -> None:
    """Emit the model's outputs, a row for each text."""
    network = _network(local)
    # One text a run needs no padding, and its result does not depend on its neighbours in a batch.
    with ThreadPoolExecutor(threads) as pool:
        emit(np.array(list(pool.map(network.output, texts)), np.float32))


def run_at_low_priority(emit: Callable[[Floats], None], local: LocalModel, texts: Sequence[Text], threads: int) -> None:
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, 0, _LOWEST_PRIORITY)
    run(emit, local, texts, threads)


class _Network:
    def __init__(self, local: LocalModel) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(str(local.folder / TOKENIZER_FILE))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MOST_TOKENS[local.model.role])
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(local.folder / GRAPH_FILE, options, ["CPUExecutionProvider"])

    def output(self, text: Text) -> Any:
        encoded = self._tokenizer.encode(text)
        inputs = {"ids": np.array([encoded.ids], np.int64), "types": np.array([encoded.type_ids], np.int64)}
        (output,) = self._session.run(None, inputs)
        return output.ravel()


def _network(local: LocalModel) -> _Network:
    """Return the loaded model. It is kept until one of its files changes."""
    try:
        stamps = tuple(stamp_of(path.stat()) for path in local.files)
    except OSError:
        raise local.damage_error() from None
    return _load(local, stamps)


@lru_cache(2)
def _load(local: LocalModel, _: tuple[Stamp, ...]) -> _Network:
    if not local.is_sound():
        raise local.damage_error()
    try:
        return _Network(local)
    except Exception as error:  # the libraries' errors have no common base
        message = f"the model {local.model.name} does not load ({error}); install `backtrail[meaning]` again"
        raise ModelError(message, "MODEL_NOT_LOADED") from None
