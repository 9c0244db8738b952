"""The archive, or the installed program, works far from the checkout and for any user."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import (
    DOWNLOADS,
    MODEL,
    MODEL_CACHE,
    ROOT,
    Client,
    eventually,
    free_address,
    run,
    running,
)

IS_ROOT = os.geteuid() == 0
# Postgres needs a user that has a name, and this is `daemon` or `bin`.
ORDINARY = 1 if IS_ROOT else os.geteuid()
# All that a package may take from the system.
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|nss_\w+))\.so[.\d]*")


class Home:
    """A user's home with the package in it. Nothing is on their path."""

    def __init__(self, folder, user, package):
        self.folder, self.user = folder, user
        self.place = folder / "first place"
        self.place.mkdir()
        if package.suffix == ".zst":
            unpack = f"--use-compress-program={ROOT}/.tools/runtime/bin/zstd"
            run("tar", "--extract", unpack, "--file", package, "--directory", self.place)
        else:
            (self.place / "dyad/bin").mkdir(parents=True)
            shutil.copy(package, self.place / "dyad/bin")
        for model in [MODEL, "sentence-transformers/all-MiniLM-L6-v2"]:
            cached = Path("hub", "models--" + model.replace("/", "--"))
            if (MODEL_CACHE / cached).exists():
                shutil.copytree(MODEL_CACHE / cached, folder / "models" / cached, symlinks=True)
        run("chown", "--recursive", "--no-dereference", str(user), folder)

    def move_package(self):
        self.place = self.place.rename(self.folder / "second place")

    def command(self, *arguments):
        variables = DOWNLOADS | {
            "HOME": self.folder,
            "HF_HOME": self.folder / "models",
            "XDG_DATA_HOME": self.place,
            "PATH": "/nowhere",
            "DYAD_MODEL": MODEL,
        }
        command = ["env", "-i", f"--chdir={self.folder}"]
        command += [f"{name}={value}" for name, value in variables.items()]
        command += [self.place / "dyad/bin/dyad", *arguments]
        if self.user != os.geteuid():
            ids = [f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups"]
            command = ["setpriv", *ids, *command]
        # Where mounts are allowed, the checkout is hidden too.
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0:
            hide = 'mount -t tmpfs none "$0" && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", hide, ROOT, *command]
        return command

    @contextmanager
    def up(self):
        address = free_address()
        with running(*self.command("up", f"--listen={address}")) as process:
            eventually("it is ready", lambda: Client(address).text("/openapi.json"), process)
            keys = json.loads((self.folder / ".dyad/credentials.json").read_text())
            yield Client(address, keys["api_key"]), process.pid
        assert process.returncode == 0


@pytest.fixture(params=[ORDINARY, 0], ids=["an ordinary user", "root"])
def home(request):
    if request.param == 0 and not IS_ROOT:
        pytest.skip("the tests do not run as root")
    with tempfile.TemporaryDirectory() as folder:
        yield Home(Path(folder), request.param, request.config.getoption("--package"))


def code_in_use(pid):
    """The programs and libraries of a process and its descendants."""
    found = set()
    # One of Postgres's processes may end while this looks.
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            _, permissions, _, _, inode, *path = line.split(maxsplit=5)
            if "x" in permissions and inode != "0":
                found.add(Path(*path))
        for child in subprocess.getoutput(f"pgrep --parent {pid}").split():
            found |= code_in_use(child)
    return found


def test_it_decides_learns_and_can_be_moved(home):
    with home.up() as (api, pid):
        api.define_support()
        first = api.decide()
        api.train()
        script = re.search(r'src="(/assets/[^"]+\.js)"', api.text("/"))
        assert len(api.text(script[1])) > 10_000

        code = code_in_use(pid)
        assert {"dyad", "postgres", "redis-server", "libtorch_cpu.so"} <= {p.name for p in code}
        outside = [path for path in code if not path.is_relative_to(home.place)]
        assert [path for path in outside if not GLIBC.fullmatch(path.name)] == []

    home.move_package()
    run(*home.command("backup", "backup.zip"))
    run(*home.command("restore", "backup.zip", "--data-dir=restored"))
    with home.up() as (api, _):
        assert api.json(f"/v1/decisions/{first['id']}")["id"] == first["id"]
        assert api.decide()["adapter"]

    (licences,) = home.place.glob("**/licences")
    for part in ["conda-forge/libtorch-*", "conda-forge/redis-*", "crates/axum-*", "dashboard"]:
        assert list(licences.glob(f"{part}/*")), part
