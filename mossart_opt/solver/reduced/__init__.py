"""The ℓ1,2 method: an ADMM whose memory and work an iteration are linear in n.

Start at `method`, which gives the iteration. `theta_step` is its Θ-step, `certificate` its bounds,
and `passes` all that it does to the n samples. `design` and `state` set it up.
"""
