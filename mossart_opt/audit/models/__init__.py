"""The models that ship: each is a declaration in `reference` and a signature."""
