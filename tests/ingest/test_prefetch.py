"""The live path hands readers bytes that were fetched ahead: a small file whole, a large one's two ends."""

import pytest

from backtrail_service.ingest.jobs import Job, SourceJobs
from backtrail_service.ingest.prefetch import Prefetcher
from backtrail_service.ingest.reading import read_files
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.store.catalogue import ResumePoint
from backtrail_service.store.write.batch import KnownFile
from tests.support.harness import jsonl
from tests.support.logs import claude


def read(work):
    batches = []
    read_files(batches.append, work)
    return batches[-1].files[-1]


def resume_point(update):
    return ResumePoint(
        known=KnownFile(update.stamp, update.side_files, is_index=False),
        candidates_hash=update.readers,
        reader_mark=update.reader_mark,
        is_generic=update.is_generic,
        has_problem=False,
        checkpoint=update.checkpoint,
        fingerprints={},
    )


@pytest.mark.parametrize("rows", [2, 2000])
async def test_an_append_reads_the_same_from_fetched_bytes_as_from_the_disk(tmp_path, rows):
    path = tmp_path / "s1.jsonl"
    path.write_text(jsonl([claude("user", f"u{n}", "word " * 200) for n in range(rows)]))
    source = Source("logs", "session", "jsonl", str(path))
    job = Job(str(path), is_index=False, size=0)
    first = read(SourceJobs(source, Exclusions(), [job]))
    with path.open("a") as file:
        file.write(jsonl([claude("user", "new", "appended")]))
    work = SourceJobs(source, Exclusions(), [job._replace(resume=resume_point(first))])
    from_disk = read(work)

    prefetcher = Prefetcher()
    fetched = await prefetcher.fetch(work)
    prefetcher.close()
    path.unlink()

    assert len(from_disk.sessions[0].records) == 1
    assert len(fetched.jobs[0].prefetched.tail) < 100_000
    assert read(fetched) == from_disk
