"""Encodes a text with TensorFlow's operators. The first three ids are special, and each byte follows them."""

import seqio

ids = [int(token) for token in seqio.ByteVocabulary().encode_tf("hi")]
assert ids == [3 + ord("h"), 3 + ord("i")], ids
