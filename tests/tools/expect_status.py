"""expect_status.py STATUS COMMAND...: succeeds if the command exits with just that status."""

import subprocess
import sys

if __name__ == "__main__":
    status = subprocess.run(sys.argv[2:], check=False).returncode
    sys.exit(None if status == int(sys.argv[1]) else f"exit status {status}, not {sys.argv[1]}")
