"""Writing a session step by step, as Claude Code or Codex logs it."""

import json
import re
import uuid
from datetime import timedelta

from tests.support.harness import jsonl
from tests.support.logs import text, tool_result, tool_use


class Log:
    """A session's rows. Each step moves its clock on by some seconds."""

    def __init__(self, home, folder, model, start, random):
        self.id = str(uuid.UUID(int=random.getrandbits(128), version=4))
        self.home = home
        self.folder = folder
        self.model = model
        self.clock = start
        self.random = random
        self.rows = []
        self.context = random.randint(20_000, 140_000)

    def tick(self):
        self.clock += timedelta(seconds=self.random.randint(2, 12))
        return self.clock.isoformat().replace("+00:00", "Z")

    def new_id(self):
        return f"{self.id[:8]}-{len(self.rows)}"

    def request(self):
        """Return the new, cached and output tokens of one more request."""
        new = self.random.randint(2_000, 24_000)
        cached = self.context
        self.context += new
        return new, cached, self.random.randint(300, 4_000)

    def change_file(self, name, old, new):
        path = self.folder / name
        before = path.read_text()
        assert before.count(old) == 1
        path.write_text(before.replace(old, new))

    def create_file(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(jsonl(self.rows))
        return self


class ClaudeLog(Log):
    parent = None
    """Of a sub-agent: the log that started it."""

    @property
    def path(self):
        project = self.home / ".claude/projects" / re.sub(r"\W", "-", str(self.folder))
        if self.parent:
            return project / self.parent.id / "subagents" / f"agent-{self.id}.jsonl"
        return project / f"{self.id}.jsonl"

    def add(self, kind, message, **more):
        session = self.parent.id if self.parent else self.id
        head = {"type": kind, "uuid": self.new_id(), "sessionId": session, "cwd": str(self.folder), "gitBranch": "main"}
        self.rows.append({**head, "timestamp": self.tick(), "message": {"role": kind, **message}, **more})

    def reply(self, block, stop=None):
        new, cached, output = self.request()
        usage = {
            "input_tokens": self.random.randint(5, 900),
            "cache_creation_input_tokens": new,
            "cache_read_input_tokens": cached,
            "output_tokens": output,
        }
        message = {"id": f"msg-{self.new_id()}", "model": self.model, "usage": usage, "stop_reason": stop}
        self.add("assistant", {**message, "content": [block]})

    def call(self, tool, arguments, output=None, is_error=False):
        """Log a call, and its result unless `output` is None."""
        call = f"toolu-{self.new_id()}"
        self.reply(tool_use(call, tool, **arguments), stop="tool_use")
        if output is not None:
            self.add("user", {"content": [{**tool_result(call, output), "is_error": is_error}]})

    def prompt(self, words):
        self.add("user", {"content": words})

    def remark(self, words):
        self.reply(text(words))

    def answer(self, words):
        self.reply(text(words), stop="end_turn")

    def run(self, command, output, exit_code=0):
        if exit_code:
            output = f"Exit code {exit_code}\n{output}"
        self.call("Bash", {"command": command}, output, is_error=exit_code != 0)

    def write(self, name, content):
        self.create_file(name, content)
        self.call("Write", {"file_path": str(self.folder / name), "content": content}, "File created successfully")

    def edit(self, name, old, new):
        self.change_file(name, old, new)
        arguments = {"file_path": str(self.folder / name), "old_string": old, "new_string": new}
        self.call("Edit", arguments, "The file has been updated successfully.")

    def ask(self, question):
        self.call("AskUserQuestion", {"questions": [{"question": question}]})

    def fail(self, error):
        message = {"model": "<synthetic>", "content": [text(error)], "stop_reason": "stop_sequence"}
        self.add("assistant", message, isApiErrorMessage=True)

    def delegate(self, task, finding):
        """Have a sub-agent do a task, and return its saved log."""
        child = ClaudeLog(self.home, self.folder, "claude-haiku-4-5", self.clock, self.random)
        child.parent = self
        child.prompt(task)
        child.run("git grep -n 'charge('", "orders/submit.py:58:    charge(order.id, order.total)")
        child.answer(finding)
        child.save()
        child.path.with_suffix(".meta.json").write_text(json.dumps({"description": task}))
        self.call("Task", {"description": task, "prompt": task}, finding)
        return child

    def fork(self):
        """Return a session that starts with a copy of this one."""
        fork = ClaudeLog(self.home, self.folder, self.model, self.clock + timedelta(minutes=20), self.random)
        for row in self.rows:
            origin = {"sessionId": self.id, "messageUuid": row["uuid"]}
            fork.rows.append({**row, "sessionId": fork.id, "forkedFrom": origin})
        return fork


class CodexLog(Log):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.path = self.home / f".codex/sessions/{self.clock:%Y/%m/%d}/rollout-{self.id}.jsonl"
        self.add("session_meta", id=self.id, timestamp=self.tick(), cwd=str(self.folder), git={"branch": "main"})

    def add(self, kind, **payload):
        self.rows.append({"timestamp": self.tick(), "type": kind, "payload": payload})

    def spend(self):
        new, cached, output = self.request()
        usage = {"input_tokens": new + cached, "cached_input_tokens": cached, "output_tokens": output}
        self.add("token_usage_record", response_id=f"resp-{self.new_id()}", usage=usage)

    def say(self, role, kind, words, **more):
        self.add("response_item", type="message", role=role, content=[{"type": kind, "text": words}], **more)

    def prompt(self, words):
        self.add("event_msg", type="task_started")
        self.add("turn_context", model=self.model, turn_id=self.new_id())
        self.say("user", "input_text", words)

    def remark(self, words):
        self.say("assistant", "output_text", words, phase="commentary")

    def answer(self, words):
        self.say("assistant", "output_text", words)
        self.spend()
        self.add("event_msg", type="task_complete", turn_id=self.new_id())

    def run(self, command, output, exit_code=0):
        call = f"call-{self.new_id()}"
        arguments = json.dumps({"command": command})
        self.add("response_item", type="function_call", name="shell_command", arguments=arguments, call_id=call)
        self.spend()
        output = f"Exit code: {exit_code}\nWall time: 2 seconds\nOutput:\n{output}"
        self.add("response_item", type="function_call_output", call_id=call, output=output)

    def patch(self, name, body):
        call = f"call-{self.new_id()}"
        patch = f"*** Begin Patch\n{body}*** End Patch\n"
        self.add("response_item", type="custom_tool_call", name="apply_patch", input=patch, call_id=call)
        self.spend()
        output = f"Success. Updated the following files:\nM {name}\n"
        self.add("response_item", type="custom_tool_call_output", call_id=call, output=output)

    def write(self, name, content):
        self.create_file(name, content)
        self.patch(name, f"*** Add File: {name}\n{_marked('+', content)}")

    def edit(self, name, old, new):
        self.change_file(name, old, new)
        self.patch(name, f"*** Update File: {name}\n@@\n{_marked('-', old)}{_marked('+', new)}")

    def fail(self, error):
        self.add("event_msg", type="task_complete", turn_id=self.new_id(), error={"message": error})


def _marked(sign, lines):
    return "".join(sign + line for line in lines.splitlines(keepends=True))
