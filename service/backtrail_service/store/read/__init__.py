"""Reading the store. Each function takes a connection that is inside one snapshot."""
