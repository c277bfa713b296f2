"""Cells to runs: where the table is, what its columns are for, and what a row is."""
