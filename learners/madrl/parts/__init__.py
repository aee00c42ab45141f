"""The pieces that the loops are put together from."""
