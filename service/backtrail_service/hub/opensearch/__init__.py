"""The hub's engine on an OpenSearch cluster. A gateway keeps nothing that it could not read from there again."""
