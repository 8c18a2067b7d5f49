"""What the daemon needs of its process: threads, workers, memory, its log, its lock and its own files."""
