"""Software for an electronic nose."""
