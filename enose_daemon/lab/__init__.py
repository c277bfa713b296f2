"""The workflows: measure, train, calibrate, predict. Each takes the Lab that it works on."""
