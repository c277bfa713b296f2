"""The models: the registry that owns them, and the workflows that make new ones."""
