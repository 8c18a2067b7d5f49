"""The actions of `backtrail hub`."""
