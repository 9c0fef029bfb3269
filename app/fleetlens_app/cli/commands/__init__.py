"""One module for each command that prints a result. Each has `run(arguments) -> Output`."""
