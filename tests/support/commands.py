"""The command line, run as a user runs it."""

import subprocess

from loadtest.servers import RANKVANE, clean_environment


def rankvane(*words, answer=""):
    command = [*RANKVANE, *map(str, words)]
    return subprocess.run(command, env=clean_environment(), input=answer, capture_output=True, text=True, timeout=120)
