"""Hard instances from a model's signature alone. Start at `generator`."""
