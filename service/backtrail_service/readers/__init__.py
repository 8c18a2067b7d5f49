"""What logs mean.

Each agent has a module in `agents/` that declares its roots and its readers (`base.py`), and a line in `registry.py`.
A reader is handed a `Log` and writes messages and usage into its `Transcript`s. It knows nothing of the
store. `shapes/` holds what several agents have in common, and `generic/` reads files of no known agent.
"""
