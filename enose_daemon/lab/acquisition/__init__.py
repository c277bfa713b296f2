"""Runs on the instrument: the run engine, the adaptive cycle and series of reference runs."""
