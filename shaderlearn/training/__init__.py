"""The one owner of a model's numbers, and the loops that train them."""
