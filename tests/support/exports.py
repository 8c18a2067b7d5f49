"""Invented exports of ChatGPT and Claude.ai."""

import json
import zipfile

START = 1_790_000_000


def export_zip(path, conversations=None, **members):
    """Write an export. A member is bytes, or anything else as JSON."""
    if conversations is not None:
        members["conversations.json"] = conversations
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return path


def claude_chat(name, *texts, title="Ports"):
    """A conversation in which the user and Claude take turns."""
    messages = [
        {
            "uuid": f"m{number}",
            "sender": "assistant" if number % 2 else "human",
            "created_at": f"2026-09-21T10:00:{number:02}Z",
            "text": text,
            "content": [{"type": "text", "text": text}],
        }
        for number, text in enumerate(texts)
    ]
    return {"uuid": name, "name": title, "chat_messages": messages}


def node(parent, role, content, second=0, **fields):
    if isinstance(content, str):
        content = {"content_type": "text", "parts": [content]}
    said = {"author": {"role": role}, "create_time": START + second, "recipient": "all", "content": content}
    return {"parent": parent, "message": said | fields}


def chatgpt_chat(name, *texts, title="Ports", changed=0):
    """A conversation in which the user and ChatGPT take turns."""
    mapping = {"n-1": {"parent": None, "message": None}}
    for number, text in enumerate(texts):
        mapping[f"n{number}"] = node(f"n{number - 1}", "assistant" if number % 2 else "user", text, number)
    times = {"create_time": START, "update_time": START + changed}
    return {"conversation_id": name, "title": title, "current_node": f"n{len(texts) - 1}", "mapping": mapping, **times}
