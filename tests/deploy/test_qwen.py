"""The profile with the paper's model, and the step that aligns it. No model is loaded."""

import os
import subprocess

import pytest

from manifests import COMPOSE_SECRETS, QWEN, QWEN_OVERLAYS, chart, compose, pods
from support import ROOT, run

MODELS = "/var/lib/dyad/models"
PAPERS = ["--action-encoder=language-model", "--pooling=attention", "--descriptions=mcp"]
TASKS = ROOT / "alignment/tasks"
# Stands in for `dyad align TASKS... --out FILE OPTIONS...`, and notes each run.
STAND_IN = """#!/bin/bash
echo "$@" >>"$(dirname "$0")/runs"
while [ "$1" != --out ]; do shift; done
echo -n half >"$2"
sleep 0.2
[ "$3" != --fail ] && echo -n " and whole" >>"$2"
"""


def of_compose():
    """The step's command, its variables, and scoring's."""
    services = compose(dict.fromkeys(COMPOSE_SECRETS, "secret"), *QWEN_OVERLAYS)
    step, scoring = services["align"], services["scoring"]
    assert scoring["depends_on"]["align"]["condition"] == "service_completed_successfully"
    assert "restart" not in step
    for field in ["image", "deploy", "read_only", "tmpfs", "cap_drop", "security_opt"]:
        assert step[field] == scoring[field], field
    for name in ["align", "scoring", "finetune"]:
        assert ("models", MODELS) in [(v["source"], v["target"]) for v in services[name]["volumes"]]
    return step["entrypoint"] + step["command"], step["environment"], scoring["environment"]


def of_chart():
    specs = {name: pod["spec"] for name, pod in pods(chart(QWEN)).items()}
    assert [name for name, spec in specs.items() if "initContainers" in spec] == ["scoring"]
    (step,), (scoring,) = specs["scoring"]["initContainers"], specs["scoring"]["containers"]
    for field in ["image", "resources", "securityContext", "volumeMounts"]:
        assert step[field] == scoring[field], field
    assert {"name": "models", "mountPath": MODELS} in step["volumeMounts"]
    claim = {"name": "models", "persistentVolumeClaim": {"claimName": "dyad-models"}}
    assert claim in specs["scoring"]["volumes"] and claim in specs["finetune"]["volumes"]
    variables = ({v["name"]: v.get("value") for v in own["env"]} for own in [step, scoring])
    return step["command"] + step["args"], *variables


@pytest.mark.parametrize("profile", [of_compose, of_chart])
def test_scoring_is_served_what_the_step_aligns(profile):
    (script, tasks, *options), aligned, served = profile()
    assert options == PAPERS
    for name in ["DYAD_MODEL", "DYAD_SENTENCE_MODEL", "DYAD_ALIGNMENT", "DYAD_DEVICE"]:
        assert aligned.get(name) == served.get(name), name
    assert (served["DYAD_MODEL"], served["DYAD_DEVICE"]) == ("Qwen/Qwen3.5-4B", "cuda")
    assert served["DYAD_ALIGNMENT"].startswith(f"{MODELS}/")
    assert served["DYAD_PREFIX_CACHE_MIB"] == "8192"
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    assert f" deploy/{script} /usr/local/bin/{script}\n" in dockerfile
    assert f" alignment/tasks {tasks}\n" in dockerfile


def test_dyad_takes_the_steps_options():
    run("dyad", "align", *PAPERS, "--help")


@pytest.fixture
def align(tmp_path):
    """Starts the script, for a file in a folder that does not exist yet."""
    (tmp_path / "dyad").write_text(STAND_IN)
    (tmp_path / "dyad").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DYAD_ALIGNMENT": "new/aligned"}
    script = [ROOT / "deploy/align.sh", TASKS]
    return lambda *options: subprocess.Popen([*script, *options], cwd=tmp_path, env=variables)


def test_replicas_align_once_between_them_and_never_again(align, tmp_path):
    together = [align(*PAPERS) for _ in range(3)]
    assert [process.wait() for process in together] == [0, 0, 0]
    assert align(*PAPERS).wait() == 0
    assert (tmp_path / "new/aligned").read_text() == "half and whole"
    (only,) = (tmp_path / "runs").read_text().splitlines()
    assert {*map(str, TASKS.glob("*.jsonl")), *PAPERS} < set(only.split())


def test_a_failed_run_leaves_no_alignment_and_is_tried_again(align, tmp_path):
    assert align("--fail").wait() != 0
    assert os.listdir(tmp_path / "new") == ["aligned.lock"]
    assert align().wait() == 0
    assert (tmp_path / "new/aligned").read_text() == "half and whole"
