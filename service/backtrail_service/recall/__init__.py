"""What an agent's hooks tell it unasked, from the logs and the memories of its project."""
