"""The method for any loss and penalty: the paper's ADMM, which holds n × n arrays.

Start at `method`, which gives the iteration. `projection` is its Θ-step, and `certificate` makes
its iterates feasible.
"""
