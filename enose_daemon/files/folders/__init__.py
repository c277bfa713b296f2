"""What folders add to their files: labels, groups, and the lists of a recording folder."""
