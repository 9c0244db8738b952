"""The commands and settings of the Compose file and of the chart, run as plain processes."""

import graphlib
import re
import secrets
from urllib.error import HTTPError

import pytest

from machine import Machine
from manifests import COMPOSE_SECRETS, LEAST, chart, compose, of_kind, pods, queries
from support import MODEL, ROOT, Client, eventually

# Prometheus adds these.
SCRAPE_LABELS = {"job", "namespace", "component"}


def serve_a_tenant(address, operator_key):
    tenant = Client(address, operator_key).json("/v1/tenants", "POST", {"name": "first"})
    api = Client(address, tenant["api_key"])
    api.define_support()
    api.decide()
    api.train()
    with pytest.raises(HTTPError, match="404"):
        api.text("/metrics")
    return api


def test_compose(tmp_path):
    variables = {name: secrets.token_hex(32) for name in COMPOSE_SECRETS}
    services = compose(variables | {"DYAD_MODEL": MODEL})
    needs = {name: service.get("depends_on", []) for name, service in services.items()}
    with Machine(tmp_path, services) as machine:
        for name in graphlib.TopologicalSorter(needs).static_order():
            service = services[name]
            settings = {k: v for k, v in service.get("environment", {}).items() if v is not None}
            if name == "postgres":
                words = [settings[f"POSTGRES_{k}"] for k in ["USER", "PASSWORD", "INITDB_ARGS"]]
                machine.start_postgres(name, *words)(f"CREATE DATABASE {settings['POSTGRES_DB']}")
            elif name == "redis":
                machine.start(*service["command"], "--bind", machine.addresses[name])
            else:
                arguments = service["command"] or []
                started = machine.start_image(name, service["image"], arguments, settings)
                machine.await_healthy(*started)
        (port,) = services["gateway"]["ports"]
        serve_a_tenant(
            f"{machine.addresses['gateway']}:{port['target']}", variables["OPERATOR_KEY"]
        )


def start_stores(machine):
    """What the chart leaves to its user. Returns the Secrets, by name."""
    # The users are made as the docs say.
    manual = (ROOT / "docs/deployment.md").read_text()
    script = re.search(r"```sql\n(.*?)```", manual, re.S)[1].replace("'...'", "'password'")
    machine.start_postgres("postgres", "administrator", "password")(script)
    machine.start("redis-server", "--bind", machine.addresses["redis"], "--save", "")
    ours = {
        "database-url": "postgres://dyad:password@postgres:5432/dyad",
        "owner-database-url": "postgres://dyad_owner:password@postgres:5432/dyad",
        "redis-url": "redis://redis:6379",
        "service-secret": secrets.token_hex(32),
        "operator-key": secrets.token_hex(32),
    }
    return {"dyad": ours, "s3": machine.start_s3("s3", "dyad")}


def start_pod(machine, name, pod, stored):
    (container,) = pod["spec"]["containers"]
    settings = {}
    for source in container.get("envFrom", []):
        settings |= stored[source["secretRef"]["name"]]
    for variable in container["env"]:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        value = stored[secret["name"]][secret["key"]] if secret else variable["value"]
        settings[variable["name"]] = value
    arguments = container.get("args", [])
    return machine.start_image(f"dyad-{name}", container["image"], arguments, settings)[0]


def reach(machine, name, pod, port):
    """The address of one of a pod's ports, by its name."""
    ports = {p["name"]: p["containerPort"] for p in pod["spec"]["containers"][0]["ports"]}
    return f"{machine.addresses[f'dyad-{name}']}:{ports[port]}"


def test_chart(tmp_path):
    values = f"models.language={MODEL},blobs.endpoint=http://s3:8333,blobs.credentialsSecret=s3"
    resources = chart([*LEAST, "--set", f"{values},shutdown.delaySeconds=0"])
    every = pods(resources)
    hosts = ["postgres", "redis", "s3", *(f"dyad-{name}" for name in every)]
    with Machine(tmp_path, hosts) as machine:
        stored = start_stores(machine)
        assert start_pod(machine, "migration", every.pop("migration"), stored).wait() == 0
        # Kubernetes starts them all at once.
        started = {name: start_pod(machine, name, pod, stored) for name, pod in every.items()}
        for name, pod in every.items():
            for kind in ["livenessProbe", "readinessProbe"]:
                probe = pod["spec"]["containers"][0][kind]["httpGet"]
                client = Client(reach(machine, name, pod, probe["port"]))
                eventually(kind, lambda c=client, p=probe: c.text(p["path"]), started[name])
        for name, service in of_kind(resources, "Service").items():
            # A headless Service cannot map one port to another.
            (port,) = service["spec"]["ports"]
            assert reach(machine, name, every[name], port["targetPort"]).endswith(
                f":{port['port']}"
            )

        gateway = reach(machine, "gateway", every["gateway"], "http")
        serve_a_tenant(gateway, stored["dyad"]["operator-key"])
        scrapes = [Client(reach(machine, name, pod, "metrics")) for name, pod in every.items()]
        exported = "".join(client.text("/metrics") for client in scrapes)
    assert {gap for query in queries() for gap in not_exported(query, exported)} == {
        # Nothing failed.
        'dyad_job_attempts_total outcome="failed"',
    }


def not_exported(query, exported):
    """The metrics, labels and labels' values that the query names and no service has."""
    grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
    for metric, matchers in re.findall(r"(dyad_\w+)(?:\{(.*?)\})?", query):
        series = re.findall(rf"^{metric}(?:\{{(.*)\}})? ", exported, re.M)
        labels = {pair for one in series for pair in re.findall(r'(\w+)="(.*?)"', one)}
        matched = re.findall(r'(\w+)(=|!=|=~|!~)"(.*?)"', matchers)
        named = {*grouped, *(label for label, _, _ in matched)} - SCRAPE_LABELS
        if not series:
            yield metric
        yield from (f"{metric} {label}" for label in named - dict(labels).keys())
        for label, operator, value in matched:
            if label in named and "~" not in operator and (label, value) not in labels:
                yield f'{metric} {label}="{value}"'
