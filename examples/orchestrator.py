"""Start an agent here, follow it until its turn ends, and cite its answer.

Usage: python orchestrator.py COMMAND...
"""

import subprocess
import sys

from backtrail import Client

PATIENCE_S = 600


def main(command: list[str]) -> None:
    with Client() as client:
        cursor = client.now().finish().cursor  # taken first, so that nothing the agent writes is missed
        with subprocess.Popen(command, stdout=subprocess.DEVNULL):
            with client.watch(project=".", roles="user", cursor=cursor, timeout=PATIENCE_S) as prompts:
                prompt = next(prompts, None)
            if prompt is None:
                sys.exit("The agent logged nothing.")
            session = prompt.record.session
            with client.watch(sessions=session, turn_ends=True, cursor=cursor, timeout=PATIENCE_S) as endings:
                if next(endings, None) is None:
                    sys.exit("The agent did not finish.")

        for entry in client.timeline(sessions=session, tree=True, fresh=True):
            edited = [file.path for turn in entry.turns for file in turn.files if file.edited]
            print(f"{entry.session.session} edited: {', '.join(edited) or 'nothing'}")

        (status,) = client.now(sessions=session)
        citation = client.open(status.answered.pointer)
        for record in citation:
            print(f"{record.text}\n  {record.pointer} ({citation.summary.status})")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
