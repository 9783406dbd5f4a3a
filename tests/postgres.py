"""A temporary PostgreSQL server on the loopback interface, with password authentication."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import get_free_port

ADMIN_USER, ADMIN_PASSWORD = "admin", "admin-Secret-7"


@contextmanager
def start_postgres():
    """Start the server, and yield the environment variables with which `psql` connects as `ADMIN_USER`."""
    # Debian keeps the programs off the PATH, and they refuse to run as root.
    initdb_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not initdb_paths:
        pytest.skip("PostgreSQL is not installed")
    owner = "postgres" if os.getuid() == 0 else None
    port = get_free_port()
    with tempfile.TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [initdb_paths[-1].with_name(program), "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=directory, user=owner, check=True, stdout=subprocess.DEVNULL)

        Path(directory, "password").write_text(ADMIN_PASSWORD)
        if owner:
            shutil.chown(directory, owner)
            shutil.chown(Path(directory, "password"), owner)
        auth_options = ("--username", ADMIN_USER, "--pwfile", "password", "--auth", "scram-sha-256")
        run_program("initdb", "--no-sync", "--encoding", "UTF8", "--locale", "C", *auth_options)
        server_options = f"-h 127.0.0.1 -p {port} -k {directory} -c fsync=off -c timezone=Europe/Berlin"
        run_program("pg_ctl", "start", "--wait", "--log", "server.log", "--options", server_options)
        try:
            yield {
                "PGHOST": "127.0.0.1",
                "PGPORT": str(port),
                "PGUSER": ADMIN_USER,
                "PGPASSWORD": ADMIN_PASSWORD,
            }
        finally:
            run_program("pg_ctl", "stop", "--wait", "--mode", "immediate")
