"""Checkpoints in users' stores name their readers. A reader that moves keeps its name by setting `stored_name`."""

from backtrail_service.memory.reader import MemoryReader
from backtrail_service.readers import registry
from backtrail_service.readers.choice import GENERIC
from backtrail_service.readers.generic.aliases import AliasReader

STORED_CLASSES = {
    "memory.reader": ["MemoryReader"],
    "readers.agents.aider": ["HistoryReader"],
    "readers.agents.amp": ["AmpReader"],
    "readers.agents.claude": ["ClaudeReader", "WorkflowJournalReader"],
    "readers.agents.cline": ["SessionReader", "ClineTaskReader", "TaskListReader"],
    "readers.agents.codebuddy": ["CliReader", "ConversationReader", "ConversationListReader"],
    "readers.agents.codex": ["RolloutReader", "FirstCliReader", "ThreadTitleReader", "ThreadNameReader"],
    "readers.agents.codex_notes": ["CodexNotesReader"],
    "readers.agents.continue_dev": ["ContinueReader"],
    "readers.agents.copilot_cli.events": ["EventReader"],
    "readers.agents.copilot_cli.history": ["HistoryReader"],
    "readers.agents.copilot_cli.session_store": ["SessionStoreReader"],
    "readers.agents.cursor_cli": ["StoreReader"],
    "readers.agents.cursor_ide": ["CursorStateReader", "WorkspaceReader"],
    "readers.agents.cursor_transcripts": ["TranscriptReader", "TitleReader"],
    "readers.agents.dsh": ["EventReader", "EventDatabaseReader"],
    "readers.agents.dsh_memory": ["DshMemoryReader"],
    "readers.agents.echo_hub": ["SummariesReader", "LedgerReader"],
    "readers.agents.gemini": ["JournalReader", "GeminiChatReader"],
    "readers.agents.goose": ["GooseReader", "GooseFileReader"],
    "readers.agents.hermes": ["HermesReader", "SnapshotReader", "GatewayLogReader"],
    "readers.agents.jetbrains_copilot": ["StoreReader"],
    "readers.agents.kilo_cli": ["KiloReader"],
    "readers.agents.kilo_extension": ["KiloTaskReader"],
    "readers.agents.kimi_cli": ["WireReader", "ContextReader"],
    "readers.agents.kimi_code": ["KimiCodeReader"],
    "readers.agents.openclaw": ["TranscriptReader", "AgentDatabaseReader"],
    "readers.agents.opencode": ["OpencodeReader", "OpencodeTreeReader"],
    "readers.agents.pi": ["PiReader"],
    "readers.agents.qwen": ["QwenReader", "QwenChatReader"],
    "readers.agents.roo": ["RooTaskReader"],
    "readers.agents.trae": ["TraeStateReader", "TraeRolloutReader", "EncryptedReader"],
    "readers.agents.vscode_copilot": ["ChatReader", "PatchLogReader", "CodeStateReader"],
    "readers.agents.windsurf": ["WindsurfStateReader", "CascadeReader"],
    "readers.agents.yotta_memory": ["YottaMemoryReader", "EncryptedMemoryReader"],
    "readers.agents.zed": ["ZedReader"],
    "readers.generic.aliases": ["AliasReader"],
    "readers.generic.binary": ["BinaryReader"],
    "readers.generic.json_file": ["JsonReader"],
    "readers.generic.jsonl": ["JsonlReader"],
    "readers.generic.markdown": ["MarkdownReader"],
    "readers.generic.sqlite": ["SqliteReader"],
    "readers.shapes.memory_pages": ["MemoryPageReader"],
}


def test_every_built_in_reader_keeps_its_stored_name():
    built_in = [agent for agent in registry.agents() if agent not in registry.plugins().agents]
    readers = [reader for agent in built_in for reader in agent.readers]
    readers += [*GENERIC.values(), AliasReader, MemoryReader]
    pinned = {f"backtrail_service.{module}.{name}" for module, names in STORED_CLASSES.items() for name in names}
    assert {reader.stored_name for reader in readers} == pinned
