import os
import sys
import tempfile
from pathlib import Path

from . import cloning, deltas, halts, history, latency, serving, sides, staging, strain, supervising
from .rig import CLIENT_CORE, Rig

PARTS = {
    "polls": serving.polls,
    "work": serving.work_per_poll,
    "downloads": serving.downloads,
    "deltas": deltas.deltas,
    "large-delta": deltas.large_delta,
    "promotions": strain.promotions,
    "crowds": strain.crowds,
    "halts": halts.halts,
    "staging": staging.staging,
    "latency": latency.latency,
    "history": history.history,
    "clone": cloning.cloning,
    "side-channels": sides.side_channels,
    "run": supervising.supervising,
}

build, *chosen = sys.argv[1:]
if unknown := set(chosen) - set(PARTS):
    sys.exit(f"there is no part named {', '.join(unknown)}; choose from {', '.join(PARTS)}")
os.sched_setaffinity(0, {CLIENT_CORE})
for name in chosen or PARTS:
    with tempfile.TemporaryDirectory(prefix="flotilla-bench-") as folder:
        PARTS[name](Rig(Path(build), Path(folder)))
