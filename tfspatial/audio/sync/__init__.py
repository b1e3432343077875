"""Line up separately started devices from their sound alone.

`sketch` reduces each device to what is compared. For a pair, `coarse` finds the stretches that
both heard, `drift` the ratio of their clocks, `fine` the exact offsets, and `losses` the places
where one of them lost samples; `link` runs the four. `groups` finds the devices of one event, and
`timeline` joins their pairs. `lining` does all this for a recording, unless `offsets` are known.
"""
