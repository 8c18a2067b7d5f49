"""How masking time grows with hostile texts: `python -m tests.benchmarks.masking`. Linear is a ratio of 8."""

import time

from backtrail_service.redaction.masking import masker
from tests.survival.hostile import REPEATED, repeated

SIZES = (100_000, 800_000)


def seconds(text):
    began = time.process_time()
    masker().mask(text)
    return time.process_time() - began


if __name__ == "__main__":
    for name in REPEATED:
        small, large = (seconds(repeated(name, size)) for size in SIZES)
        print(f"{name:28} {SIZES[1] / large / 1e6:8.1f} MB/s   ratio {large / small:5.1f}", flush=True)
