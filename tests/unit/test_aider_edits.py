"""aider calls no tools. Its edits are blocks in a reply, and a notice says which were applied."""

from backtrail_service.facts import Edit, EditKind, Status
from backtrail_service.readers.agents.aider import HistoryReader
from backtrail_service.readers.log import Log
from backtrail_service.sources.model import Source

BLOCK = "{}\n```python\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n```\n\n"


def test_only_the_blocks_of_files_that_were_edited_count(tmp_path):
    path = tmp_path / ".aider.chat.history.md"
    path.write_text(f"#### Raise x  \n\n{BLOCK.format('a.py')}{BLOCK.format('b.py')}> Applied edit to a.py  \n")
    log = Log(str(path), Source("aider", "session", "markdown", str(path)))
    HistoryReader().read(log)
    messages = log.transcript().messages.values()
    (notice,) = (piece for message in messages for piece in message.pieces if piece.edits)
    assert notice.changes == (Edit("a.py", EditKind.REPLACE, "x = 1\n", "x = 2\n"),)
    assert notice.outcome.status is Status.SUCCEEDED
