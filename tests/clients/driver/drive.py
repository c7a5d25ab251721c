"""Runs one real client against the scripted model: a job as JSON on stdin, what happened on stdout.

No account is needed. The client gets the job's home, an environment built from nothing, and a network
namespace that holds only loopback. Scripted tool calls really run, so keep them harmless.

Needs Linux with `unshare` and `ip`, and the clients on PATH.
"""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from clients import CLIENTS, Launch
from model import Json, Model

TIMEOUT = 300
INSIDE = "--inside-namespace"


def drive(job: Json) -> Json:
    """Runs the job in a new network namespace.

    A job has "client", "home", "project", "cwd", "path", "cache", "script" and "needs_approval", and may
    have commands to run "before" the client. The result has the client's "exit_code" and "output", and the
    model's "requests".
    """
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    command = ["unshare", "--net", *as_user, sys.executable, "-B", __file__, INSIDE]
    worker = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
    return dict(json.loads(worker.stdout))


def _run(job: Json) -> Json:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to start a client where there is a network besides loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model = Model(job["script"])
    # A file, not a pipe: a background command that outlives the client must not hold up the run.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryDirectory() as scratch:
        env = {"HOME": job["home"], "PATH": job["path"], "XDG_CACHE_HOME": job["cache"], "TMPDIR": scratch}
        env.update(SHELL="/bin/bash", LANG="C.UTF-8", TERM="dumb")
        launch = Launch(Path(job["home"]), Path(job["project"]), model.url, env, job["needs_approval"])
        command = CLIENTS[job["client"]](launch)
        for step in job.get("before", []):
            subprocess.run(
                step, cwd=job["cwd"], env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True
            )
        client = subprocess.Popen(
            command,
            cwd=job["cwd"],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            client.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            os.killpg(client.pid, signal.SIGKILL)
            client.wait()
        output.seek(0)
        text = output.read().decode(errors="replace")
    return {"exit_code": client.returncode, "output": text, "requests": model.requests}


if __name__ == "__main__":
    json.dump((_run if INSIDE in sys.argv else drive)(json.load(sys.stdin)), sys.stdout)
