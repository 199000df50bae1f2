"""Where arrays with one row a sample lie: in memory, in files, on a GPU or on Dask workers.

A method names such an array by a `Tall`, and works on it by a pass: a function of one `Block` of
samples, whose results add up. `Backend.run` applies a pass to all blocks, wherever they are.
"""
