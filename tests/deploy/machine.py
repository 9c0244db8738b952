"""Stands in for a container engine: a container is a process with its own loopback address."""

import os
import random
import re
import secrets
import subprocess
from contextlib import ExitStack

from manifests import image
from support import DOWNLOADS, MODEL_CACHE, ROOT, Client, eventually, run, running

# Postgres refuses to be root, and its program may lie in root's home.
LEAVE_ROOT = [
    *["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
    *["--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"],
]


class Machine(ExitStack):
    def __init__(self, folder, hosts):
        super().__init__()
        network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"
        self.addresses = {host: f"{network}.{n}" for n, host in enumerate(hosts, 1)}
        self.folder = folder

    def local(self, host, value):
        """A setting with the container's addresses and folders replaced by this machine's."""
        value = value.replace("0.0.0.0", self.addresses[host])
        value = re.sub(r"(?<=[/@])[\w-]+(?=:\d+(/|$))", lambda name: self.addresses[name[0]], value)
        value = value.replace("/var/lib/dyad/models", str(MODEL_CACHE))
        return value.replace("/var/lib/dyad", str(self.folder))

    def start(self, *command, **options):
        return self.enter_context(running(*command, cwd=self.folder, **options))

    def start_image(self, host, name, arguments, settings):
        """Returns the process and its variables."""
        entry_point, defaults, _ = image(name)
        # Else a worker would take a fixed port of this machine's own address.
        defaults["DYAD_LISTEN"] = "0.0.0.0:0"
        variables = {key: self.local(host, value) for key, value in (defaults | settings).items()}
        variables = DOWNLOADS | variables | {"PATH": os.environ["PATH"]}
        return self.start(*entry_point, *arguments, env=variables), variables

    def await_healthy(self, process, variables):
        """By the images' own health check."""
        check = {"args": [ROOT / "deploy/ready.sh"], "env": variables, "capture_output": True}
        eventually("it is healthy", lambda: subprocess.run(**check).returncode == 0, process)

    def start_postgres(self, host, user, password, *options):
        """Returns a function that runs SQL as that superuser."""
        leave_root = LEAVE_ROOT if os.geteuid() == 0 else []
        data, address = self.folder / "postgres", self.addresses[host]
        initdb = ["initdb", data, f"--username={user}", "--auth=scram-sha-256", "--no-sync"]
        (self.folder / "password").write_text(password)
        run(*leave_root, *initdb, f"--pwfile={self.folder}/password", "--encoding=UTF8", *options)
        process = self.start(*leave_root, "postgres", "-D", data, "-h", address, "-k", "")
        is_ready = ["pg_isready", "--quiet", "--host", address]
        eventually("Postgres is ready", lambda: subprocess.call(is_ready) == 0, process)
        url = f"postgres://{user}:{password}@{address}:5432/postgres"
        return lambda script: run("psql", url, "--set=ON_ERROR_STOP=1", input=script)

    def start_s3(self, host, bucket):
        """SeaweedFS, on port 8333. Returns the variables that hold its keys."""
        address, key = self.addresses[host], secrets.token_hex(16)
        keys = {"AWS_ACCESS_KEY_ID": "dyad", "AWS_SECRET_ACCESS_KEY": key}
        weed = ["weed", "server", "-s3", "-dir=.", f"-ip={address}", f"-ip.bind={address}"]
        weed += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"]
        weed += ["-volume.minFreeSpace=1MiB", "-s3.localSocket=s3", "-filer.localSocket=filer"]
        process = self.start(*weed, env=os.environ | keys, stderr=subprocess.DEVNULL)
        # It takes its time over SIGTERM.
        self.callback(process.kill)
        eventually("S3 is up", lambda: Client(f"{address}:8333").text("/healthz") == "", process)
        Client(f"{address}:8888").text(f"/buckets/{bucket}/", "POST")
        return keys
