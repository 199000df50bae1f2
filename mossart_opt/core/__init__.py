"""What every solver shares, and which knows nothing of the problems that they solve."""
