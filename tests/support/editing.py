"""Sessions that edit files, and a person who commits them."""

import os
import subprocess

from tests.support.logs import CLAUDE, at, claude, claude_reply, tool_result, tool_use

FAILS = "fails"
OPEN = "open"


def write(path, content):
    return "Write", {"file_path": str(path), "content": content}


def edit(path, old, new, **more):
    return "Edit", {"file_path": str(path), "old_string": old, "new_string": new, **more}


def patch(body):
    return "apply_patch", {"input": f"*** Begin Patch\n{body}*** End Patch\n"}


def shell(command):
    return "Bash", {"command": command}


def log_session(home, name, second, *calls, cwd=None, ending="", output="done"):
    """Log a prompt, `do <name>`, and then a call each second. The last call ends as `ending` says."""
    facts = {"session": name, "cwd": str(cwd or home.path)}
    rows = [claude("user", f"{name}-u", f"do {name}", second, **facts)]
    for number, (tool, arguments) in enumerate(calls):
        call = f"{name}-{number}"
        its_ending = ending if number == len(calls) - 1 else ""
        rows.append(claude_reply(f"a-{call}", [tool_use(call, tool, **arguments)], second + number, **facts))
        if its_ending != OPEN:
            result = {**tool_result(call, output), "is_error": its_ending == FAILS}
            rows.append(claude("user", f"r-{call}", [result], second + number, **facts))
    home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def git(folder, *arguments, second=0, committed=None):
    dates = {"GIT_AUTHOR_DATE": at(second), "GIT_COMMITTER_DATE": at(committed or second)}
    command = ["git", "-C", str(folder), "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, env=os.environ | dates, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, subject, files, second, committed=None):
    """Write the files and commit all in the folder, which becomes a repository if it is none. Return the hash."""
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "-q")
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", subject, second=second, committed=committed)
    return git(folder, "rev-parse", "HEAD")
