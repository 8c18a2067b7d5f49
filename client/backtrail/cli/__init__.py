"""The `backtrail` command: a gRPC client and nothing more.

Start-up time is most of a command's time, so a command's module is imported only when it runs.
"""
