"""Worklists: runs that are planned, stored, and measured in order."""
