"""One module a library. Each task is a function `(work, x, y)` that returns the call to time.

That call starts from numpy arrays and ends with numpy arrays, so transfers are counted. Nobody
shuffles, so that all see the same batches and their losses can be compared.
"""
