"""Turning a log's text into HTML. Whatever it holds, it stays text: no raw HTML, no script links, no images."""
