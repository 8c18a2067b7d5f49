"""Pure functions of text that every engine shares: matchers, folding, regex analysis, snippets and terms."""
