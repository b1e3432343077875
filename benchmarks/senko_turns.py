"""Print senko's seconds once warm, and its turns in each file as JSON, in its own environment."""

import json
import sys
import time

import senko

diarizer = senko.Diarizer(device="cpu", warmup=False)
diarizer.diarize(sys.argv[1])
start = time.perf_counter()
results = [diarizer.diarize(path) or {} for path in sys.argv[1:]]
print(time.perf_counter() - start)
print(
    json.dumps(
        {
            kind: [
                [
                    (float(s["start"]), float(s["end"]), s["speaker"])
                    for s in r.get(f"{kind}_segments", [])
                ]
                for r in results
            ]
            for kind in ("merged", "raw")
        }
    )
)
