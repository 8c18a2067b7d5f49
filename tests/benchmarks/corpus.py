"""A synthetic home folder of Claude Code and Codex logs.

The shape follows real logs: most bytes are tool output, stored twice by Claude Code; usage is repeated on each
content block; Codex counters are cumulative; session sizes are heavy-tailed. Prose and code are drawn from this
Python's standard library, or else from a folder of the user's choice. The agents' edits add up to the files
in the home's `work` folder.
"""

import base64
import io
import json
import random
import sysconfig
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from tests.benchmarks.workshop import Action, Workshop

Line = dict[str, Any]

# phrase -> (chance per turn, where it is planted)
NEEDLES = {
    "zebrafish_migration_plan": (0.0005, "user"),
    "ECONNRESET while draining shard": (0.002, "tool"),
    'said "roll it back"\nand left': (0.001, "assistant"),
    "灰度": (0.001, "user"),
    "Überprüfung": (0.001, "assistant"),
}
HANZI = (
    "的一是在不了有和人这中大为上个我以要他时来用们生到作地于出就分对成会可主发年动同工也能下"
    "过子说产种面而方后多定行学法所得经部署配置测试数据服务接口错误修复"
)
START = datetime(2026, 6, 1, tzinfo=UTC)
DAYS = 180
PROJECTS = 30


class ForeignText:
    """The UTF-8 files under a folder, end to end. It starts over only when all are used."""

    def __init__(self, folder: Path) -> None:
        self._files = cycle(sorted(path for path in folder.rglob("*") if path.is_file()))
        self._text = io.StringIO()

    def read(self, size: int) -> str:
        while not (text := self._text.read(size)):
            with suppress(UnicodeDecodeError, OSError), open(next(self._files), encoding="utf-8") as file:
                self._text = io.StringIO(file.read(1 << 20).replace("\0", ""))
        return text


class Writer:
    def __init__(self, seed: int, texts: Path | None = None) -> None:
        self.rng = random.Random(seed)
        self.foreign = texts and ForeignText(texts)
        files = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
        code = "".join(f.read_text("utf-8", "replace") for f in files if "site-packages" not in f.parts)
        self.code_pool = self._clean(code)
        self.prose_pool = self._clean(" ".join(topics.values()))
        self.planted: Counter[str] = Counter()
        self.tokens: Counter[str] = Counter()
        self.tool_calls = 0
        self.clock = START
        self.workshop = Workshop(self.rng)

    @staticmethod
    def _clean(text: str) -> str:
        for needle in NEEDLES:
            text = text.replace(needle, "")
        return text

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def now(self) -> str:
        self.clock += timedelta(seconds=self.rng.uniform(0.2, 9))
        return self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def blob(self, size: int) -> str:
        return base64.b64encode(self.rng.randbytes(size)).decode()

    def cut(self, pool: str, median: int) -> str:
        size = min(int(self.rng.lognormvariate(0, 1.1) * median) + 8, 60_000)
        if self.foreign:
            return self._clean(self.foreign.read(size))
        start = self.rng.randrange(len(pool) - size)
        return pool[start : start + size]

    def text(self, role: str) -> str:
        if self.foreign:
            body = self.cut("", {"tool": 1800, "user": 120, "assistant": 300}[role])
        elif role == "tool" and self.rng.random() < 0.3:
            rows = range(self.rng.randint(3, 60))
            body = "\n".join(f"{self.now()} worker-{self.rng.randrange(64)} job {self.uuid()} ok" for _ in rows)
        elif role == "tool":
            body = self.cut(self.code_pool, 1800)
        elif self.rng.random() < 0.1:
            body = "".join(self.rng.choices(HANZI, k=self.rng.randint(10, 200)))
        else:
            body = self.cut(self.prose_pool, 120 if role == "user" else 300)
        for needle, (chance, where) in NEEDLES.items():
            if where == role and self.rng.random() < chance:
                self.planted[needle] += 1
                body = f"{body} {needle} "
        return body

    def usage(self) -> tuple[int, int, int]:
        fresh, cached, out = (self.rng.randint(3, top) for top in (4000, 90_000, 900))
        self.tokens.update(input=fresh, cache_read=cached, output=out)
        self.tool_calls += 1
        return fresh, cached, out

    def claude(self, session: str, cwd: str, turns: int) -> Iterator[Line]:
        parent = None

        def line(kind: str, message: Line, **extra: Any) -> Line:
            nonlocal parent
            head = {"parentUuid": parent, "isSidechain": False, "userType": "external", "cwd": cwd}
            parent = self.uuid()
            return head | {
                "sessionId": session,
                "version": "2.1.0",
                "gitBranch": "main",
                "type": kind,
                "message": message,
                "uuid": parent,
                "timestamp": self.now(),
                **extra,
            }

        for turn, action in enumerate(islice(self.workshop.actions(cwd), turns)):
            if turn % 6 == 0:
                content: Any = self.text("user")
                if self.rng.random() < 0.02:
                    image = {"type": "base64", "media_type": "image/png", "data": self.blob(200_000)}
                    content = [{"type": "text", "text": content}, {"type": "image", "source": image}]
                yield line("user", {"role": "user", "content": content})
            fresh, cached, out = self.usage()
            call = f"toolu_{self.uuid()[:23]}"
            key = self.uuid().replace("-", "")
            reply = {"model": "claude-sonnet-4-5-20250929", "id": f"msg_{key}", "type": "message", "role": "assistant"}
            usage = {
                "input_tokens": fresh,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": cached,
                "output_tokens": out,
            }
            for block in (
                {"type": "thinking", "thinking": self.cut(self.prose_pool, 200), "signature": self.blob(500)},
                {"type": "text", "text": self.text("assistant")},
                {"type": "tool_use", "id": call, "name": action.tool, "input": claude_input(action, cwd)},
            ):
                yield line("assistant", reply | {"content": [block], "usage": usage}, requestId=f"req_{key}")
            output = self.text("tool")
            details: Any = {"stdout": output, "stderr": ""}
            if action.exit_code:
                is_edit = action.tool == "Edit"
                output = (
                    f"<tool_use_error>{output}</tool_use_error>"
                    if is_edit
                    else f"Exit code {action.exit_code}\n{output}"
                )
                details = f"Error: {output}"
            result = {"tool_use_id": call, "type": "tool_result", "content": output, "is_error": bool(action.exit_code)}
            yield line("user", {"role": "user", "content": [result]}, toolUseResult=details)

    def codex(self, session: str, cwd: str, turns: int) -> Iterator[Line]:
        def line(kind: str, **payload: Any) -> Line:
            return {"timestamp": self.now(), "type": kind, "payload": payload}

        yield line(
            "session_meta",
            id=session,
            timestamp=self.now(),
            cwd=cwd,
            originator="codex_cli_rs",
            cli_version="0.98.0",
            source="cli",
            model_provider="openai",
        )
        total: Counter[str] = Counter()
        for turn, action in enumerate(islice(self.workshop.actions(cwd), turns)):
            if turn % 6 == 0:
                asked = self.text("user")
                yield line("turn_context", cwd=cwd, approval_policy="on-request", model="gpt-5-codex")
                yield line(
                    "response_item", type="message", role="user", content=[{"type": "input_text", "text": asked}]
                )
                yield line("event_msg", type="user_message", message=asked, images=[])
            said = self.text("assistant")
            call = f"call_{self.uuid()[:23]}"
            yield line("response_item", type="reasoning", summary=[], content=None, encrypted_content=self.blob(1500))
            yield line("event_msg", type="agent_message", message=said)
            yield line(
                "response_item", type="message", role="assistant", content=[{"type": "output_text", "text": said}]
            )
            for item in codex_items(action, self.text("tool")):
                yield line("response_item", call_id=call, **item)
            fresh, cached, out = self.usage()
            last = {
                "input_tokens": fresh + cached,
                "cached_input_tokens": cached,
                "output_tokens": out,
                "reasoning_output_tokens": 0,
                "total_tokens": fresh + cached + out,
            }
            total.update(last)
            yield line(
                "event_msg", type="token_count", info={"total_token_usage": dict(total), "last_token_usage": last}
            )


def claude_input(action: Action, cwd: str) -> Line:
    path = f"{cwd}/{action.path}"
    inputs = {
        "Bash": {"command": action.command},
        "Read": {"file_path": path},
        "Grep": {"pattern": Path(path).stem, "path": cwd},
        "Edit": {"file_path": path, "old_string": action.old, "new_string": action.new},
    }
    return inputs[action.tool]


def codex_items(action: Action, output: str) -> Iterator[Line]:
    """Yield a call and its result."""
    if action.tool == "Edit":
        patch = f"*** Begin Patch\n*** Update File: {action.path}\n@@\n-{action.old}\n+{action.new}\n*** End Patch\n"
        header = "Exit code: 0\nWall time: 0 seconds\nOutput:\n"
        if action.exit_code:
            header = "apply_patch verification failed: "
        yield {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        yield {"type": "custom_tool_call_output", "output": header + output}
    else:
        header = f"Wall time: 0.1000 seconds\nProcess exited with code {action.exit_code}\nOutput:\n"
        yield {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": action.command})}
        yield {"type": "function_call_output", "output": header + output}


def encoded(lines: Iterator[Line]) -> bytes:
    return "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines).encode()


def write_corpus(home: Path, megabytes: int, texts: Path | None = None) -> dict[str, Any]:
    """Return its size, how many records hold each planted phrase, and the file that was edited most.

    A corpus that is there is reused.
    """
    truth = home / "planted.json"
    if not truth.exists():
        writer = Writer(1, texts)
        written = 0
        busy_until: dict[str, datetime] = {}
        while written < megabytes * 1_000_000:
            session = writer.uuid()
            cwd = f"{home}/work/project{writer.rng.randrange(PROJECTS)}"
            turns = min(int(writer.rng.lognormvariate(3, 1.3)) + 1, 5000)
            # A project's sessions follow one another, so that its edits fit in the order of their times.
            due = START + timedelta(days=DAYS * written / (megabytes * 1_000_000))
            writer.clock = max(due, busy_until.get(cwd, START))
            if writer.rng.random() < 0.6:
                name = f".claude/projects/{cwd.replace('/', '-')}/{session}"
                lines = writer.claude(session, cwd, turns)
            else:
                name = f".codex/sessions/{writer.clock:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session}"
                lines = writer.codex(session, cwd, turns)
            path = home / f"{name}.jsonl"
            path.parent.mkdir(parents=True, exist_ok=True)
            written += path.write_bytes(encoded(lines))
            busy_until[cwd] = writer.clock
        writer.workshop.save()
        ((busiest, _),) = writer.workshop.edits.most_common(1)
        truth.write_text(json.dumps({"bytes": written, "planted": writer.planted, "edited_most": str(busiest)}))
    return json.loads(truth.read_text())
