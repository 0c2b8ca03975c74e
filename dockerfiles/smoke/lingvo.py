"""Runs one of Lingvo's compiled operators, which load only in the TensorFlow that they were compiled for."""

from lingvo.core import ops

found = [int(value) for value in ops.static_map_int_int(x=[2, 5], keys=[1, 2], vals=[10, 20], unk=-1)]
assert found == [20, -1], found
