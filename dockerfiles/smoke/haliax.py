"""Multiplies two arrays along a named axis."""

import haliax

axis = haliax.Axis("position", 4)
squares = haliax.dot(haliax.arange(axis), haliax.arange(axis), axis=axis).item()
assert squares == 0 + 1 + 4 + 9, squares
