"""Masking secrets: `rules` lists what finds them, and `masking` replaces them. Both work on UTF-8, in linear time."""
