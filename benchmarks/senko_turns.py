"""Print senko's turns in each file as JSON. It runs in senko's environment, which has PyTorch."""

import json
import sys

import senko

diarizer = senko.Diarizer(device="cpu", warmup=False)
results = [diarizer.diarize(path) or {} for path in sys.argv[1:]]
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
