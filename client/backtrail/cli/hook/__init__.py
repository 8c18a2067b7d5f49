"""The parts of `backtrail hook`, which agents run at a session's start and on each prompt."""
