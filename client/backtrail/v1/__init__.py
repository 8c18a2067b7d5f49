"""Generated from proto/backtrail/v1 by `make proto`."""
