"""The gRPC face of the daemon: requests to domain types, answers to protobuf, failures to status codes."""
