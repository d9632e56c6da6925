"""Running the `restride` command that the package installs."""

import subprocess
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts"), "restride")


def run(*words):
    return subprocess.run([COMMAND, "convert", *words], capture_output=True, text=True)


def convert(*words):
    """Converts, and gives what the command printed to standard error."""
    done = run(*words)
    assert done.returncode == 0, done.stderr
    return done.stderr


def snapshot():
    """All that the working directory holds."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refuses(cause, *words):
    """The command fails for this cause, and changes no file."""
    before, done = snapshot(), run(*words)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert snapshot() == before
