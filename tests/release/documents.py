"""Comparing JSON documents, of which the newer may have more keys."""


def leaves(document, path=""):
    """Return every plain value by its path, such as `.matches[0].text`, and every list's length."""
    found = {}
    if isinstance(document, dict):
        for key, value in document.items():
            found |= leaves(value, f"{path}.{key}")
    elif isinstance(document, list):
        found[f"{path} length"] = len(document)
        for index, value in enumerate(document):
            found |= leaves(value, f"{path}[{index}]")
    else:
        found[path] = document
    return found


def changed_values(old, new):
    """Describe each value of `old` that `new` lacks or has otherwise."""
    now = leaves(new)
    return [
        f"{path}: {value!r:.80} became {now.get(path, 'absent')!r:.80}"
        for path, value in leaves(old).items()
        if path not in now or now[path] != value
    ]


def typed_keys(document, path=""):
    """Return every key with the type of its value, such as `.matches[].text: str`."""
    is_number = type(document) in (int, float)
    found = {f"{path}: {'number' if is_number else type(document).__name__}"}
    if isinstance(document, dict):
        for key, value in document.items():
            found |= typed_keys(value, f"{path}.{key}")
    elif isinstance(document, list):
        for value in document:
            found |= typed_keys(value, f"{path}[]")
    return found
