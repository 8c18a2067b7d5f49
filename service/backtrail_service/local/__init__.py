"""What only a machine with logs has: views that read new logs first, locating, purging and the doctor."""
