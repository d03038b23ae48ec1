"""Charts as plain data, and the two ways to draw one. Nothing here knows of optimizers.

`figures/` describes each figure as a `Chart` of lines and areas. `export` paints it straight into
the report's files, which is several times faster than matplotlib's axes. `on_axes` builds
it from real axes, for a user to restyle. `drawing` lets a second process do the painting.
"""
