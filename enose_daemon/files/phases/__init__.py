"""Where the baseline, the test and the cleaning lie in a recording."""
