"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.dashboard import free_port


@contextmanager
def server():
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    assert found, "The long tests need PostgreSQL's server programs."
    user, port = "nobody" if os.name == "posix" and os.geteuid() == 0 else None, free_port()  # It refuses root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [Path(found).resolve(), "-s", "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        control("initdb", "-o", "--no-sync --auth=trust --username=advlab --encoding=UTF8 --locale=C")
        control("start", "-t", "300", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -F")
        try:
            yield f"postgresql://advlab@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")
