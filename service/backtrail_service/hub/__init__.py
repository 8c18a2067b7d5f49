"""The hub: a server that holds the masked sessions of many machines. See references/hub.md."""
