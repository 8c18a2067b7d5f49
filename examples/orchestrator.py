"""Start three workers here, follow their states, and report how each one stopped.

Usage: python orchestrator.py 'COMMAND' 'COMMAND' 'COMMAND'
"""

import shlex
import subprocess
import sys

from backtrail import Client

PATIENCE_S = 600
STOPPED = {"asking", "done", "error", "interrupted"}


def main(commands: list[str]) -> None:
    with Client() as client:
        present = client.now(project=".")
        earlier = {active.session.session for active in present}
        cursor = present.summary.cursor  # taken first, so that nothing the workers write is missed
        for command in commands:
            subprocess.Popen(shlex.split(command), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        workers = follow(client, cursor, earlier, len(commands))
        if not workers:
            sys.exit("The workers logged nothing.")
        report(client, workers)
    if len(workers) < len(commands):
        sys.exit(f"Only {len(workers)} of {len(commands)} workers logged anything.")


def follow(client: Client, cursor: str, earlier: set[str], count: int) -> list[str]:
    """Print states and clashes until this many new sessions have stopped. Return those sessions."""
    states = {}
    with client.watch(project=".", states=True, turn_ends=True, cursor=cursor, timeout=PATIENCE_S) as events:
        for event in events:
            session = event.record.session
            if event.change == "clash":
                print(f"clash: {event.clash.earlier.session} and {session} both edited {event.clash.path}")
            elif event.change == "state" and session not in earlier and not is_subagent(client, session):
                print(f"{session} is {event.state}")
                states[session] = event.state
                if len(states) >= count and STOPPED.issuperset(states.values()):
                    break
    return sorted(states)


def is_subagent(client: Client, session: str) -> bool:
    return any(found.relation == "subagent" for found in client.sessions(sessions=session))


def report(client: Client, workers: list[str]) -> None:
    """Print each worker's question, error or answer. To wait without following, give `wait` a longer time-out."""
    for worker in client.wait(sessions=workers, timeout=0):
        print(f"\n{worker.session.session}: {worker.state}")
        if worker.state_detail:
            print(f"  {worker.state_detail}")
        elif worker.answer.text:
            status = client.open(worker.answer.pointer).finish().status
            print(f"  {worker.answer.text}\n  {worker.answer.pointer} ({status})")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
