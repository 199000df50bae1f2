"""The ℓ1,1 method: each column of Θ is a small problem of its own, so memory is linear in n.

Start at `method`, which takes the samples through `screen`, then in batches through `simplex` or
`active_set`, which share `batch`. All of them offer their points to `incumbents`.
"""
