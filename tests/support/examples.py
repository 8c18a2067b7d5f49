"""How many examples a property test tries."""

from hypothesis import settings

USUAL = settings.get_profile("default").max_examples


def examples(count):
    """Return settings that try `count` examples, or five times as many with `--hypothesis-profile=thorough`."""
    return settings(max_examples=count * settings().max_examples // USUAL)
