"""The `backtrail` command: a gRPC client and nothing more.

Start-up time is most of a command's time. So a command's module is imported only when it is chosen, and grpc and
protobuf only when it calls the daemon: `--help` and a mistyped flag need neither.
"""
