"""For each agent, by the name of a root, functions that write its logs into a home. They come from its own tests."""

from functools import partial

from tests.readers import (
    test_aider,
    test_amp,
    test_antigravity,
    test_auggie,
    test_claude,
    test_claude_kin,
    test_cline,
    test_codebuddy,
    test_codewhale,
    test_codex,
    test_codex_notes,
    test_continue,
    test_copilot_cli,
    test_crush,
    test_cursor,
    test_devin,
    test_droid,
    test_dsh,
    test_dsh_memory,
    test_echo_hub,
    test_forge,
    test_forks,
    test_gemini,
    test_goose,
    test_grok,
    test_hermes,
    test_junie,
    test_kimi_cli,
    test_kimi_code,
    test_kiro,
    test_markdown_memories,
    test_mux,
    test_opaque,
    test_openclaw,
    test_opencode,
    test_openhands,
    test_pi,
    test_qwen,
    test_qwenpaw,
    test_roo,
    test_rovo,
    test_trae,
    test_vibe,
    test_vibe_unified,
    test_vscode_copilot,
    test_warp,
    test_yotta_memory,
    test_zed,
)
from tests.support import pi_logs
from tests.support.logs import CLAUDE, CODEX, START_MS, plain


def lines(name, rows):
    return lambda home: home.jsonl(name, rows)


def file(name, content):
    return lambda home: home.write(name, content)


def database(name, schema, **tables):
    return lambda home: home.database(name, schema, **tables)


def opencode_fork(name):
    return partial(test_forks.opencode_fork, name=name)


def openhands(home):
    home.write(f"{test_openhands.FOLDER}/base_state.json", test_openhands.STATE)
    test_openhands.lay(home, test_openhands.EVENTS, first_index=0)


_PI_ROWS = [pi_logs.header("p1"), *pi_logs.turn()]
_CODEX_ROWS = test_codex.rollout("c1")
_CODEBUDDY_ROWS = [test_codebuddy.says("user", "Steep"), test_codebuddy.says("assistant", "Steeped", id="m1")]
_CRUSH_REPLY = test_crush.message("y", "assistant", test_crush.bash("a"))
_DSH_ROWS = [test_dsh.header("d1"), *test_dsh.OPENING, test_dsh.chunks(10, "Ch", "er"), *test_dsh.CLOSING]
_DSH_MEMORIES = [test_dsh_memory.memory(number, "Warm the pot", "git:1", START_MS) for number in (1, 2)]
_FORGE_MESSAGES = [test_forge.says("User", "Shape it"), test_forge.says("Assistant", "Shaped")]
_VSCODE_CHAT = test_vscode_copilot.chat("s1", test_vscode_copilot.REQUEST)

EXAMPLES = {
    "agent-code-memory": [test_markdown_memories.lay_other_stores],
    "agents-sessions": [lines(".agents/sessions/a.jsonl", [plain("Knock"), plain("Come in", 1, "assistant")])],
    "aider-history": [file(test_aider.HISTORY, test_aider.RUNS)],
    "amp-threads": [test_amp.lay_thread],
    "antigravity-conversations": [test_antigravity.lay_transcript],
    "auggie-sessions": [test_auggie.lay_session],
    "claude-memory": [file(f"{test_markdown_memories.CLAUDE}/hay.md", test_markdown_memories.NESTED)],
    "claude-projects": [lines(f"{CLAUDE}/s1.jsonl", test_claude.CONVERSATION)],
    "cline-sessions": [partial(test_cline.write_session, name="s1", rows=test_cline.CONVERSATION)],
    "cline-tasks": [test_cline.lay_task],
    "code-chats": [file(f"{test_vscode_copilot.WORKSPACE}/chatSessions/s1.json", _VSCODE_CHAT)],
    "codebuddy-projects": [lines(".codebuddy/projects/p/b1.jsonl", _CODEBUDDY_ROWS)],
    "codewhale-sessions": [test_codewhale.lay_session],
    "codex-notes": [test_codex_notes.lay_recap],
    "codex-sessions": [lines(f"{CODEX}/rollout-c1.jsonl", _CODEX_ROWS), test_codex.lay_older_generations],
    "continue-sessions": [test_continue.lay_session],
    "copilot-sessions": [
        lines(f"{test_copilot_cli.FOLDER}/h1/events.jsonl", test_copilot_cli.events("h1", *test_copilot_cli.TURN))
    ],
    "cowork-sessions": [test_claude_kin.lay_cowork],
    "crush-projects": [
        database(
            ".crush/crush.db",
            test_crush.SCHEMA,
            sessions=[test_crush.SESSION],
            messages=[test_crush.PROMPT, _CRUSH_REPLY],
        )
    ],
    "cursor-chats": [test_cursor.lay_store],
    "cursor-state": [test_cursor.lay_composers],
    "cursor-transcripts": [test_cursor.lay_transcripts],
    "devin-db": [test_devin.lay_opening],
    "droid-sessions": [test_droid.lay_session],
    "dsh-ltm": [database(test_dsh_memory.LTM, test_dsh_memory.SCHEMA, memories=_DSH_MEMORIES)],
    "dsh-sessions": [lines(f"{test_dsh.FOLDER}/d1/session.jsonl", _DSH_ROWS)],
    "echo-hub": [test_echo_hub.lay_summaries],
    "forge-conversations": [partial(test_forge.lay, messages=_FORGE_MESSAGES)],
    "gemini-chats": [test_gemini.lay_journal],
    "goose-db": [partial(test_goose.lay, session="20260301_1")],
    "grok-sessions": [test_grok.lay_updates, test_grok.lay_chat_history],
    "hermes-db": [partial(test_hermes.lay, session="h1")],
    "icodemate-db": [opencode_fork(".local/share/icodemate/icodemate.db")],
    "iflow-projects": [test_claude_kin.lay_iflow],
    "jetbrains-copilot": [file(test_opaque.STORES["jetbrains-copilot"], bytes(range(256)))],
    "junie-sessions": [test_junie.lay_events],
    "kilo-db": [opencode_fork(".local/share/kilo/kilo.db")],
    "kilo-tasks": [
        partial(test_roo.write_task, storage=f"{test_roo.USER}/globalStorage/kilocode.kilo-code", name="t1")
    ],
    "kimi-code-sessions": [test_kimi_code.lay_session],
    "kimi-sessions": [lines(f"{test_kimi_cli.PROJECT}/k1/wire.jsonl", test_kimi_cli.wire(0))],
    "kimi-work-sessions": [test_forks.lay_kimi_work],
    "kiro-database": [
        database(test_kiro.DATABASE, test_kiro.SCHEMA, conversations_v2=[test_kiro.conversation(test_kiro.HISTORY)])
    ],
    "kiro-sessions": [test_kiro.lay_session_file],
    "mimocode-db": [opencode_fork(".local/share/mimocode/mimocode.db")],
    "mux-sessions": [test_mux.lay_turn],
    "omp-sessions": [lines(f"{test_forks.OMP}.jsonl", _PI_ROWS)],
    "openclaude-projects": [test_claude_kin.lay_openclaude],
    "openclaw-{}": [lines(f"{test_openclaw.FILES}/p1.jsonl", _PI_ROWS)],
    "openclaw-{}-db": [test_openclaw.lay_database],
    "opencode-db": [partial(test_opencode.lay, session="ses_a")],
    "opencode-memory": [test_markdown_memories.lay_other_stores],
    "opencode-storage": [partial(test_opencode.lay_tree, session="ses_t", start=START_MS)],
    "openhands-conversations": [openhands],
    "pi-sessions": [test_pi.lay_session],
    "positron-chats": [test_forks.lay_positron],
    "prime-sessions": [lines(".prime/agent/sessions/p1.jsonl", _PI_ROWS)],
    "qclaw-{}": [lines(".qclaw/agents/main/sessions/p1.jsonl", _PI_ROWS)],
    "qoder-projects": [test_claude_kin.lay_qoder],
    "qwen-projects": [lines(f"{test_qwen.PROJECT}/chats/q1.jsonl", test_qwen.TURN)],
    "qwenpaw-sessions": [test_qwenpaw.lay_first_form],
    "roo-tasks": [partial(test_roo.write_task, storage=test_roo.ROO, name="t1")],
    "rovo-sessions": [test_rovo.lay_session],
    "tabnine-chats": [test_forks.lay_tabnine],
    "trae-sessions": [lines(".trae/cli/sessions/2026/09/21/rollout-c1.jsonl", _CODEX_ROWS)],
    "trae-workspaces": [test_trae.lay_chats],
    "vibe-sessions": [test_vibe.lay_session, test_vibe.lay_first_format, test_vibe_unified.lay_session],
    "warp-conversations": [partial(test_warp.lay, bodies=test_warp.BODIES)],
    "windsurf-workspaces": [test_opaque.lay_windsurf_chats],
    "yottamemory-facts": [test_yotta_memory.lay_statements],
    "zcode-db": [opencode_fork(".zcode/cli/db/db.sqlite")],
    "zed-threads": [partial(test_zed.lay, name="z1", thread=test_zed.THREAD)],
}

FAMILIES = [
    {"claude", "cowork", "iflow", "openclaude", "qoder"},
    {"codex", "trae"},
    {"gemini", "tabnine"},
    {"kimi", "kimi-work"},
    {"opencode", "icodemate", "kilo", "mimocode", "zcode"},
    {"pi", "omp", "openclaw", "prime", "qclaw"},
    {"vscode-copilot", "cursor", "positron", "trae", "windsurf"},
]
"""Agents that write the same format, so that only a file's place tells them apart."""

TOLD_BY_ROOT_ALONE = {"trae-sessions": "codex", "windsurf-workspaces": "vscode-copilot"}
"""The agent that such a log goes by when it is named by its path."""

SIGN_IN_FILES = {
    "amp": [".local/share/amp/secrets.json"],
    "antigravity": [".gemini/oauth_creds.json", ".gemini/antigravity-cli/settings.json"],
    "claude": [".claude/.credentials.json", ".claude.json"],
    "cline": [
        ".cline/data/secrets.json",
        ".cline/data/settings/providers.json",
        f"{test_cline.STORAGE}/settings/cline_mcp_settings.json",
    ],
    "codebuddy": [".codebuddy/settings.json"],
    "codex": [".codex/auth.json"],
    "continue": [".continue/auth.json", ".continue/config.json"],
    "copilot": [".copilot/config.json"],
    "crush": [".local/share/crush/crush.json"],
    "cursor": [".cursor/cli-config.json", ".cursor/mcp.json", f"{test_cursor.PROJECT}/mcp-auth.json"],
    "droid": [".factory/auth.json"],
    "forge": ["forge/.credentials.json"],
    "gemini": [".gemini/oauth_creds.json"],
    "grok": [".grok/auth.json"],
    "hermes": [".hermes/auth.json"],
    "iflow": [".iflow/oauth_creds.json"],
    "jetbrains-copilot": [".config/github-copilot/apps.json"],
    "kilo": [".local/share/kilo/auth.json"],
    "kimi": [".kimi/credentials/kimi-code.json", ".kimi-code/credentials/kimi-code.json"],
    "mimocode": [".local/share/mimocode/auth.json"],
    "openclaude": [".openclaude/.credentials.json"],
    "openclaw": [".openclaw/agents/main/agent/auth-profiles.json"],
    "opencode": [".local/share/opencode/auth.json", f"{test_opencode.STORAGE}/session/share/ses_t.json"],
    "openhands": [".openhands/agent_settings.json", ".openhands/secrets.json"],
    "pi": [".pi/agent/auth.json"],
    "prime": [".prime/agent/auth.json"],
    "qclaw": [".qclaw/agents/main/agent/auth-profiles.json"],
    "qwen": [".qwen/oauth_creds.json"],
    "roo": [f"{test_roo.ROO}/settings/mcp_settings.json"],
    "tabnine": [".tabnine/agent/oauth_creds.json"],
}
"""Files near the logs that may hold keys. Where a log itself holds some, its example has them."""
