"""The HTTP interface, thin over the lab."""
