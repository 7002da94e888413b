"""Planning and executing the rounds of each case."""
