"""The actions of `backtrail model`."""
