"""Proved bounds on the optimum of any CVXPY problem. Start at `bound`.

`program` takes the conic form from CVXPY, and `approximation` has Clarabel solve it in the units
that `scaling` chooses. None of that is trusted. `repair` moves a point inside its `cones` and on to
its equations, and `exact` encloses a true solution nearby. `certificates` says which equations and
cones prove what. The scheme follows Jansson, Chaykin and Keil (2007), "Rigorous error bounds for
the optimal value in semidefinite programming", SIAM Journal on Numerical Analysis 46(1).
"""
