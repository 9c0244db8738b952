"""Reads what `deploy/` holds."""

import json
import os
import re

import yaml

from support import ROOT, run

CHART = ROOT / "deploy/chart"
LEAST = ["--set=image.prefix=example,blobs.url=s3://dyad/blobs"]
EVERYTHING = ["--values=tests/deploy/everything.yaml"]
QWEN = [*LEAST, "--values=deploy/chart/values-qwen.yaml"]
QWEN_OVERLAYS = ["--file=deploy/compose.cuda.yaml", "--file=deploy/compose.qwen.yaml"]
HELM_TEMPLATE = ["helm", "template", "dyad", CHART, "--namespace=decisions", "--kube-version=1.29"]
COMPOSE_CONFIG = ["docker-compose", "--env-file=/dev/null", "--file=deploy/compose.yaml"]
COMPOSE_SECRETS = ["POSTGRES_PASSWORD", "REDIS_PASSWORD", "SERVICE_SECRET", "OPERATOR_KEY"]


def chart(values):
    """The rendered resources."""
    return [found for found in yaml.safe_load_all(run(*HELM_TEMPLATE, *values)) if found]


def of_kind(resources, *kinds):
    """By the component that they belong to."""
    component = "app.kubernetes.io/component"
    return {r["metadata"]["labels"][component]: r for r in resources if r["kind"] in kinds}


def pods(resources):
    workloads = of_kind(resources, "Job", "Deployment")
    return {name: workload["spec"]["template"] for name, workload in workloads.items()}


def compose(variables, *options):
    """The services, as Compose resolves them."""
    variables = variables | {"PATH": os.environ["PATH"]}
    config = run(*COMPOSE_CONFIG, *options, "config", "--format=json", env=variables)
    return json.loads(config)["services"]


def image(name):
    """The entry point, variables and user that the Dockerfile gives `dyad-TARGET`."""
    text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ")
    stages = re.findall(r"^FROM (\S+) AS (\S+)\n(.*?)(?=^FROM|\Z)", text, re.M | re.S)
    stages = {stage: (parent, body) for parent, stage, body in stages}
    stage, lines = re.search(r"dyad-(\w+)(:[^/]+)?$", name)[1], []
    assert stage in stages, f"the Dockerfile does not build {name}"
    while stage in stages:
        stage, body = stages[stage]
        lines = [line.split(" ", 1) for line in body.splitlines() if " " in line] + lines
    settings = [pair for word, rest in lines if word == "ENV" for pair in rest.split()]
    last = dict(lines)
    return json.loads(last["ENTRYPOINT"]), dict(s.split("=", 1) for s in settings), last["USER"]


def rules():
    groups = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def queries():
    """All PromQL of the alerts, the dashboard and the autoscalers."""
    panels = json.loads((CHART / "monitoring/dashboard.json").read_text())["panels"]
    shown = [target["expr"] for panel in panels for target in panel["targets"]]
    scalers = of_kind(chart(EVERYTHING), "ScaledObject").values()
    scaled = [t["metadata"]["query"] for scaler in scalers for t in scaler["spec"]["triggers"]]
    found = [rule["expr"] for rule in rules()] + shown + scaled
    return [query.replace("$__rate_interval", "1m") for query in found]
