"""Training steps on a GPU, beside its fastest peers. All but `ours` also run on Python 3.12."""
