"""The models, each pinned to a revision and to the hashes of its files."""

from typing import NamedTuple

DIMENSIONS = 384
"""Of every embedder's vectors."""


class PublishedFile(NamedTuple):
    name: str
    size: int
    sha256: str


class Model(NamedTuple):
    """A BERT, as its publisher gives it. All are under the Apache License 2.0."""

    repository: str
    revision: str
    role: str
    layers: int
    weights: PublishedFile
    tokenizer: PublishedFile

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def files(self) -> tuple[PublishedFile, ...]:
        return self.weights, self.tokenizer


def _weights(size: int, sha256: str) -> PublishedFile:
    return PublishedFile("model.safetensors", size, sha256)


def _tokenizer(size: int, sha256: str) -> PublishedFile:
    return PublishedFile("tokenizer.json", size, sha256)


RERANKER = Model(
    repository="cross-encoder/ms-marco-MiniLM-L6-v2",
    revision="233902d25c440f23af6f7d6e94d2946bac0bee0a",
    role="reranker",
    layers=6,
    weights=_weights(90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"),
    tokenizer=_tokenizer(711_396, "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66"),
)
ENGLISH = Model(
    repository="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    role="embedder",
    layers=6,
    weights=_weights(90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    tokenizer=_tokenizer(466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
)
MULTILINGUAL = Model(
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    role="embedder",
    layers=12,
    weights=_weights(470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    tokenizer=_tokenizer(9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
)
MODELS = (RERANKER, ENGLISH, MULTILINGUAL)
