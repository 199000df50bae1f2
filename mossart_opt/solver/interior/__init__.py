"""An interior-point method that finishes what an ADMM would take long over.

Start at `iterate`, which takes its steps from `newton` and its linear `system`. `problem` poses the
losses and penalties as the barriers in `pieces`, and `cost` says what the dearer steps cost.
"""
