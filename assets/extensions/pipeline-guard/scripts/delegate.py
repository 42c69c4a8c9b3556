"""Passes a call from specify's dispatcher to the guard in hookboard. hookboard itself does not run this file."""

import os
import shutil
import subprocess
import sys

MISSING_PROGRAM_MESSAGE = (
    "pipeline-guard cannot check this call, because hookboard is not installed. "
    "Install it and run `hookboard --apply`, or run `specify extension disable pipeline-guard`."
)

search_path = os.pathsep.join([*os.get_exec_path(), os.path.expanduser("~/.hookboard/bin")])
if program := shutil.which("hookboard", path=search_path):
    sys.exit(2 if subprocess.call([program, "run", *sys.argv[1:]]) else 0)
sys.stderr.write(MISSING_PROGRAM_MESSAGE + "\n")
sys.exit(2)
