"""How to point each agent at the mock model, give it one prompt, and call its tools."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tests.agents.programs import PROGRAMS, ask_server, run_program
from tests.support.harness import PROJECT
from tests.support.one_agent import TOKEN

TOOLS = PROJECT / ".tools"
MODEL = "mock-large"


def call(tool, **arguments):
    return {"name": tool, "input": arguments}


@dataclass
class Driver:
    """One agent in a home. Its class attributes say what the agent does and logs."""

    home: object
    folder: object
    model: object
    may_fail: bool = False
    """The program need not exit with 0."""

    asks_for_title = False
    resumes = True
    resumes_in_a_copy = False
    logs_errors = True
    logs_tokens = True
    logs_cache = True
    logs_folder_and_model = True
    outcome_of_passing = ("succeeded", 0)
    logged_names: ClassVar = {}
    """The tools that the log calls by another name than the model did."""

    def run(self, command, **variables):
        run_program(command, self.folder, self.offline | variables, self.may_fail)

    @property
    def offline(self):
        """The variables that make the mock an agent's proxy, which refuses whatever it would send elsewhere."""
        proxy = self.model.url
        return {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1,localhost", "DO_NOT_TRACK": "1"}

    @property
    def base_url(self):
        return f"{self.model.url}/v1"


class Crush(Driver):
    agent = "crush"
    asks_for_title = True
    resumes = False  # the release on conda-forge is older than `--session`
    logs_tokens = False

    def ask(self, prompt, resume=()):
        model = {"id": MODEL, "name": MODEL, "context_window": 200_000, "default_max_tokens": 1000}
        prices = {"cost_per_1m_in": 1000, "cost_per_1m_out": 1000}
        provider = {"type": "openai-compat", "base_url": self.base_url, "api_key": TOKEN, "models": [model | prices]}
        options = {"disable_metrics": True, "disable_provider_auto_update": True, "disable_default_providers": True}
        self.home.write(".config/crush/crush.json", {"providers": {"mock": provider}, "options": options})
        self.run([TOOLS / "agents-conda/bin/crush", "run", "--quiet", prompt])

    def shell(self, command):
        return call("bash", command=command, description="A chore")

    def write(self, path, text):
        return call("write", file_path=path, content=text)

    def edit(self, path, old, new):
        return call("edit", file_path=path, old_string=old, new_string=new)


class Droid(Driver):
    agent = "droid"
    resumes = False  # without a terminal, it asks Factory's server for the session

    def ask(self, prompt, resume=()):
        model = {"model": MODEL, "baseUrl": self.base_url, "apiKey": TOKEN, "provider": "generic-chat-completion-api"}
        self.home.write(".factory/settings.json", {"customModels": [model], "cloudSessionSync": False})
        self.run(
            [PROGRAMS / "droid", "exec", "--model", f"custom:{MODEL}", "--auto", "high", prompt],
            FACTORY_AIRGAP_ENABLED="true",
            FACTORY_DROID_AUTO_UPDATE_ENABLED="false",
            FACTORY_OTEL_ENABLED="false",
            FACTORY_DISABLE_KEYRING="true",
        )

    def shell(self, command):
        return call("Execute", command=command, summary="A chore", riskLevel="low", riskLevelReason="It only prints")

    def write(self, path, text):
        return call("Create", file_path=path, content=text)

    def edit(self, path, old, new):
        return call("Edit", file_path=path, old_str=old, new_str=new)


class Kilo(Driver):
    agent = "kilo"

    def ask(self, prompt, resume=()):
        options = {"baseURL": self.base_url, "apiKey": TOKEN}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {MODEL: {}}}
        settings = {"provider": {"mock": provider}, "enabled_providers": ["mock"], "model": f"mock/{MODEL}"}
        self.home.write(".config/kilo/kilo.json", settings | {"autoupdate": False, "permission": "allow"})
        words = prompt.split()  # it would put quotes around an argument that has spaces
        self.run(
            [PROGRAMS.parent / "@kilocode/cli-linux-x64/bin/kilo", "run", *resume, *words],
            KILO_TELEMETRY_LEVEL="off",
            KILO_DISABLE_MODELS_FETCH="1",
            KILO_DISABLE_DEFAULT_PLUGINS="1",
            KILO_NO_DAEMON="1",
            npm_config_offline="true",  # else it waits a minute for its kit for plugins
        )

    def shell(self, command):
        return call("bash", command=command, description="A chore")

    def write(self, path, text):
        return call("write", filePath=path, content=text)

    def edit(self, path, old, new):
        return call("edit", filePath=path, oldString=old, newString=new)


class OhMyPi(Driver):
    agent = "omp"

    def ask(self, prompt, resume=()):
        provider = {"baseUrl": self.base_url, "apiKey": TOKEN, "api": "openai-completions", "models": [{"id": MODEL}]}
        self.home.write(".omp/agent/models.yml", {"providers": {"mock": provider}})
        self.home.write(".omp/agent/config.yml", {"startup": {"checkUpdate": False}})
        self.run([PROGRAMS / "bun", PROGRAMS / "omp", "--model", f"mock/{MODEL}", *resume, "--print", prompt])

    def shell(self, command):
        return call("bash", command=command)

    def write(self, path, text):
        return call("write", path=path, content=text)

    def edit(self, path, old, new):
        """An edit replaces lines by number, and names the file by the tag that a result last gave it."""

        def replace_first_line(request):
            header = re.findall(r"\[[^\[\]]+#[0-9A-F]{4}\]", json.dumps(request["messages"]))[-1]
            text = Path(path).read_text()
            line = 1 if old in text else 99
            return call("edit", input=f"{header}\nPUT {line}.={line}:\n+{text.replace(old, new)}")

        return replace_first_line


class OpenHands(Driver):
    agent = "openhands"

    def ask(self, prompt, resume=()):
        self.run(
            [TOOLS / "agents-openhands/bin/openhands", "--headless", "--override-with-envs", *resume, "--task", prompt],
            LLM_API_KEY=TOKEN,
            LLM_BASE_URL=self.base_url,
            LLM_MODEL=f"openai/{MODEL}",
            LITELLM_LOCAL_MODEL_COST_MAP="True",
        )

    def shell(self, command):
        return call("terminal", command=command, security_risk="LOW")

    def write(self, path, text):
        return call("file_editor", command="create", path=path, file_text=text, security_risk="LOW")

    def edit(self, path, old, new):
        return call("file_editor", command="str_replace", path=path, old_str=old, new_str=new, security_risk="LOW")


class QwenPaw(Driver):
    """It is driven as an editor would, over ACP, since its headless tasks are not logged."""

    agent = "qwenpaw"
    resumes = False
    logs_errors = False
    logs_folder_and_model = False
    outcome_of_passing = ("", None)

    def ask(self, prompt, resume=()):
        provider = {"id": "mock", "name": "mock", "base_url": self.base_url, "api_key": TOKEN, "is_custom": True}
        models = {"chat_model": "OpenAIChatModel", "extra_models": [{"id": MODEL, "name": MODEL}]}
        self.home.write(".qwenpaw.secret/providers/custom/mock.json", provider | models)
        self.home.write(".qwenpaw.secret/providers/active_model.json", {"provider_id": "mock", "model": MODEL})
        variables = self.offline | {"QWENPAW_TELEMETRY_DISABLED": "1"}
        command = [TOOLS / "agents-qwenpaw/bin/qwenpaw", "acp"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, cwd=self.folder, env=os.environ | variables, **pipes) as server:
            ask_server(server, "initialize", {"protocolVersion": 1})
            session = ask_server(server, "session/new", {"cwd": str(self.folder), "mcpServers": []})
            named = {"sessionId": session["sessionId"]}
            ask_server(server, "session/set_config_option", named | {"configId": "mode", "value": "bypassPermissions"})
            ask_server(server, "session/prompt", named | {"prompt": [{"type": "text", "text": prompt}]})

    def shell(self, command):
        return call("execute_shell_command", command=command)

    def write(self, path, text):
        return call("write_file", file_path=path, content=text)

    def edit(self, path, old, new):
        return call("edit_file", file_path=path, old_text=old, new_text=new)


class Vibe(Driver):
    agent = "vibe"
    program = TOOLS / "agents-vibe/bin/vibe"
    logged_names: ClassVar = {"edit": "search_replace"}

    def ask(self, prompt, resume=()):
        settings = f"""
            active_model = "mock"
            enable_telemetry = false
            enable_update_checks = false
            enable_auto_update = false
            enable_connectors = false
            providers = [{{name = "mock", api_base = "{self.base_url}", api_key_env_var = "MOCK_KEY"}}]
            models = [{{name = "{MODEL}", provider = "mock", alias = "mock"}}]
        """
        self.home.write(".vibe/config.toml", settings)
        self.run([self.program, "--auto-approve", *resume, "--prompt", prompt], MOCK_KEY=TOKEN)

    def shell(self, command):
        return call("bash", command=command)

    def write(self, path, text):
        return call("write_file", path=path, content=text)

    def edit(self, path, old, new):
        return call("edit", file_path=path, old_string=old, new_string=new)


class Vibe2(Vibe):
    program = TOOLS / "agents-vibe2/bin/vibe"
    resumes_in_a_copy = True
    logs_errors = False
    logs_cache = False
    logged_names: ClassVar = {}

    def write(self, path, text):
        return call("write_file", file_path=path, content=text)


class Vibe1(Vibe):
    program = TOOLS / "agents-vibe1/bin/vibe"
    resumes_in_a_copy = True
    logs_errors = False
    logs_cache = False

    def edit(self, path, old, new):
        blocks = f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"
        return call("search_replace", file_path=path, content=blocks)


ALL = (Crush, Droid, Kilo, OhMyPi, OpenHands, QwenPaw, Vibe, Vibe2, Vibe1)
