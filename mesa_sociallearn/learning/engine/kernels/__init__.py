"""The compiled step of social learning.

Arrays have a row for each hypothesis and a column for each *cell*, which is one agent in one run, so that every
stage but pooling is a plain loop over cells that vectorises. Work goes one *tile* at a time: a stretch of
consecutive cells, few enough to stay in the fastest cache. An agent's cells in runs that sit side by side are its
*lanes*, which share each edge's index and weight.

A step is assembled from *pieces*: named tuples of arrays, whose methods are compiled into ``advance`` for the
combination in use.
"""
