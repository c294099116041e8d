"""A script that executes its arguments as a command, which is killed when its parent exits and blocks stop signals.

Slurm signals every process of a job. R would treat that as an interrupt of the user's function, or save its workspace.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2})
    os.execv(sys.argv[1], sys.argv[1:])
