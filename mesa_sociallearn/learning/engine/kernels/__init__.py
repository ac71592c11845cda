"""The compiled step of social learning.

Arrays have a row for each hypothesis and a column for each *cell*, which is one agent in one run, so that every
stage but pooling is a plain loop over cells that vectorises. Work goes one *tile* of cells at a time, to stay in the
fastest cache. A step is assembled from *pieces*: named tuples of arrays, whose methods are compiled into ``advance``
for the combination in use.
"""
