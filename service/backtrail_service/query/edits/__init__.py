"""What agents' edits tell of files: who wrote a line, whose work a commit holds, and what a lost file said.

Nothing here reads a disk or runs git by itself. The `Workspace` of a local caller does that on request.
"""
