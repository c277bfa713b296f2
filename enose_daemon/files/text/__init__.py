"""Bytes to cells: separators, workbooks, numbers and dates. Nothing here knows what a column is for."""
