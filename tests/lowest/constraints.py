"""This program prints pip constraints that hold each dependency in setup.cfg at its lower bound."""

import re
import sys
from configparser import ConfigParser

if __name__ == "__main__":
    setup = ConfigParser()
    setup.read("setup.cfg")
    for requirement in setup["options"]["install_requires"].strip().splitlines():
        # A constraint may not name extras.
        if not (found := re.match(r"([\w.-]+).*>=\s*([\w.]+)", requirement)):
            sys.exit(f"{requirement} in setup.cfg needs a lower bound.")
        print(f"{found[1]}=={found[2]}")
