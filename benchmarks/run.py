"""Print every ratio: `python benchmarks/run.py`, or `python benchmarks/run.py scoring kts` for some."""

import os
import subprocess
import sys
from pathlib import Path

NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "common"})

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        if name not in NAMES:
            sys.exit(f"Unknown benchmark {name!r}. Known: {', '.join(NAMES)}.")
        print(f"\n== {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        subprocess.run([sys.executable, script], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
