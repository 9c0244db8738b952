import os
import subprocess

import pytest

from manifests import COMPOSE_CONFIG, COMPOSE_SECRETS, QWEN_OVERLAYS, compose, image
from support import ROOT, run

SECRETS = dict.fromkeys(COMPOSE_SECRETS, "secret")


def test_the_dockerfile_lints():
    run("tally", "lint", "--fail-level=warning", "--slow-checks=off", "deploy/Dockerfile")


@pytest.mark.parametrize(
    "overlay", [[], ["--file=deploy/compose.cuda.yaml"], QWEN_OVERLAYS], ids=["cpu", "cuda", "qwen"]
)
def test_compose_builds_each_image_that_it_runs_and_publishes_only_on_loopback(overlay):
    services = compose(SECRETS, *overlay, "--profile=monitoring").values()
    built = {s["image"]: s["build"]["target"] for s in services if "build" in s}
    for name in {s["image"] for s in services if s["image"].startswith("dyad-")}:
        assert name == f"dyad-{built[name]}" and image(name)
    assert ("dyad-cuda" in built) == bool(overlay)
    assert {port["host_ip"] for s in services for port in s.get("ports", [])} == {"127.0.0.1"}


def test_every_setting_that_deploy_names_exists():
    known = (ROOT / "crates/service/src/settings/names.txt").read_text().split()
    named = run("grep", "-rhoE", "DYAD_[A-Z][A-Z_]+", "--exclude=.env", "deploy").split()
    assert set(named) - set(known) == set()


@pytest.mark.parametrize("missing", COMPOSE_SECRETS)
def test_compose_has_no_default_secret(missing):
    variables = SECRETS | {missing: "", "PATH": os.environ["PATH"]}
    ended = subprocess.run(
        [*COMPOSE_CONFIG, "config"], cwd=ROOT, env=variables, capture_output=True
    )
    assert ended.returncode != 0 and missing in ended.stderr.decode()
