"""Runs generated commands with real bash and lists what the gate missed. Usage: gate [CASES [FIRST]]"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from tests.permissions.real_bash import Yard
from tests.permissions.shell_texts import shell_text


def main(cases: int = 20_000, first: int = 0) -> None:
    understood = deeds = failed = 0
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder).resolve()
        with patch.dict(os.environ, HOME=str(top / "home")):
            yard = Yard(top)
            for seed in range(first, first + cases):
                if trial := yard.trial(text := shell_text(seed)):
                    understood += 1
                    deeds += trial.deeds
                    failed += bool(trial.missed)
                    if trial.missed:
                        print(f"seed {seed}: {text!r} {trial.missed}", flush=True)
    print(f"{cases:,} commands: {understood:,} understood and run, and the rest ask")
    print(f"{deeds:,} programs run and files written; {failed:,} commands did something that the gate did not see")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
