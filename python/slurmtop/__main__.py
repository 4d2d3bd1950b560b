"""`python -m slurmtop` runs the package's own binary, whatever else on PATH has its name."""

import os
import signal
import sys

from ._binary import command

if __name__ == "__main__":
    # Python ignores these, and the binary would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(command()[0], ["slurmtop", *sys.argv[1:]])
