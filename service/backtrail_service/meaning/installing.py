"""Installing models, from their publishers or from a folder. This is the only code that downloads anything."""

import asyncio
import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any, NamedTuple

from backtrail.network import NETWORK_VARIABLE
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.meaning.catalogue import Model, PublishedFile
from backtrail_service.meaning.folder import GRAPH_FILE, TOKENIZER_FILE, LocalModel, ModelError, Models, check_extra
from backtrail_service.runtime.workers import WorkerPool


class Step(NamedTuple):
    """How far a long piece of work has come."""

    what: str
    done: int
    total: int


Emit = Callable[[Step], None]


async def install(models: Models, source: Path | None, network: Mapping[str, str]) -> AsyncGenerator[Step, None]:
    """Install the needed models that are missing or damaged. Each appears whole or not at all.

    `network` has the caller's proxy and certificate variables, since the daemon may have started with others.
    """
    check_extra()
    if source and not source.is_dir():
        raise InvalidArgumentError(f"{source} is not a folder", "BAD_PATH")
    worker = WorkerPool(1)  # a new process, since huggingface_hub reads its variables when it is imported
    try:
        for local in models.needed:
            if await asyncio.to_thread(local.is_sound):
                continue
            models.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".installing-", dir=models.folder) as scratch:
                async with aclosing(worker.stream(_install, local, source, dict(network), Path(scratch))) as steps:
                    async for step in steps:
                        yield step
    except OSError as error:
        raise ModelError(f"cannot install models in {models.folder}: {error}", "MODEL_NOT_INSTALLED") from None
    finally:
        await worker.close()


def remove(models: Models) -> None:
    """Delete the models' own folders, and nothing else that lies beside them."""
    try:
        for local in models.present:
            _delete(local)
    except OSError as error:
        raise ModelError(f"cannot remove the models in {models.folder}: {error}", "MODEL_NOT_REMOVED") from None


def _delete(local: LocalModel) -> None:
    if local.folder.is_symlink():
        local.folder.unlink()
    elif local.is_present:
        shutil.rmtree(local.folder)


def _install(emit: Emit, local: LocalModel, source: Path | None, network: dict[str, str], scratch: Path) -> None:
    model = local.model
    made = LocalModel(model, scratch / "made")
    made.folder.mkdir()
    if source is None:
        _use_network_settings(network, scratch)
        weights, tokenizer = (_download(emit, model, file, scratch) for file in model.files)
        _convert(emit, made, weights, tokenizer)
    elif (installed := LocalModel(model, source / model.name)).is_sound():
        for path in installed.files:
            shutil.copyfile(path, made.folder / path.name)
    else:
        weights, tokenizer = (_find(model, file, source) for file in model.files)
        _convert(emit, made, weights, tokenizer)
    _delete(local)
    made.folder.rename(local.folder)


def _convert(emit: Emit, made: LocalModel, weights: Path, tokenizer: Path) -> None:
    from backtrail_service.meaning import bert

    what = f"Converting {made.model.name}"
    emit(Step(what, 0, 1))
    bert.convert(made.model, weights, made.folder / GRAPH_FILE)
    shutil.copyfile(tokenizer, made.folder / TOKENIZER_FILE)
    made.seal()
    emit(Step(what, 1, 1))


def _find(model: Model, file: PublishedFile, source: Path) -> Path:
    """Find a published file anywhere below a folder, by its name and its hash."""
    for path in source.rglob(file.name):
        if _is_as_published(path, file):
            return path
    raise ModelError(
        f"{source} holds neither an installed {model.name} nor its {file.name}. Copy another machine's models folder, "
        f"or get the files with `hf download {model.repository} {model.weights.name} {model.tokenizer.name} "
        f"--revision {model.revision} --local-dir FOLDER/{model.name}`",
        "MODEL_MISSING",
    )


def _use_network_settings(network: dict[str, str], scratch: Path) -> None:
    for name in list(filter(NETWORK_VARIABLE.fullmatch, os.environ)):
        del os.environ[name]
    os.environ.update({name: value for name, value in network.items() if NETWORK_VARIABLE.fullmatch(name)})
    os.environ["HF_HOME"] = str(scratch / "hub")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def _download(emit: Emit, model: Model, file: PublishedFile, scratch: Path) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    what = f"Downloading {model.name}/{file.name}"

    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, **options: Any) -> None:
            super().__init__(total=file.size, initial=options.get("initial", 0), file=io.StringIO(), disable=False)

        def display(self, *_: Any, **__: Any) -> None:
            emit(Step(what, min(int(self.n), file.size), file.size))

    try:
        downloaded = hf_hub_download(
            model.repository, file.name, revision=model.revision, local_dir=scratch, token=False, tqdm_class=Reporter
        )
    except Exception as error:  # those of the hub, of HTTP and of TLS have no common base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        message = f"cannot download {model.repository} ({cause}); without a network, use `model install --from FOLDER`"
        raise ModelError(message, "DOWNLOAD_FAILED") from None
    if not _is_as_published(Path(downloaded), file):
        raise ModelError(f"the {file.name} that came for {model.repository} has the wrong hash", "DOWNLOAD_FAILED")
    return Path(downloaded)


def _is_as_published(path: Path, file: PublishedFile) -> bool:
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest() == file.sha256
