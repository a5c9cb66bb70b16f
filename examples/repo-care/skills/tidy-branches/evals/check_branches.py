"""Passes if the repository has exactly the branches that are given as arguments."""

import subprocess
import sys

listing = subprocess.check_output(["git", "branch", "--format=%(refname:short)"], text=True)
found, wanted = set(listing.split()), set(sys.argv[1:])
problems = [f"{name} was deleted" for name in sorted(wanted - found)]
problems += [f"{name} is still there" for name in sorted(found - wanted)]
if problems:
    sys.exit("; ".join(problems))
print("Left:", ", ".join(sorted(found)))
