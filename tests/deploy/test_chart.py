import subprocess
from urllib.parse import urlsplit

import kubernetes_validate
import pytest
from cloudcoil.models.keda.v1alpha1 import ScaledObject
from cloudcoil.models.prometheus_operator.v1 import PodMonitor, PrometheusRule

from manifests import CHART, EVERYTHING, HELM_TEMPLATE, LEAST, QWEN, chart, image, of_kind, pods
from support import run

CUSTOM = {kind.__name__: kind for kind in [ScaledObject, PodMonitor, PrometheusRule]}
each = pytest.mark.parametrize(
    "values", [LEAST, EVERYTHING, QWEN], ids=["least", "everything", "qwen"]
)


def validate(resource):
    if model := CUSTOM.get(resource["kind"]):
        # The models drop fields that they do not know.
        known = model.model_validate(resource)
        kept = known.model_dump(mode="json", by_alias=True, exclude_unset=True)
        assert kept == resource, str(resource)
    else:
        for version in ["1.29", "1.37"]:
            kubernetes_validate.validate(resource, version, strict=True)


@each
def test_it_lints_and_fits_the_schemas(values):
    run("helm", "lint", "--strict", CHART, *values)
    for resource in chart(values):
        validate(resource)


@pytest.mark.parametrize("kind", ["Deployment", *CUSTOM])
def test_the_schemas_notice_an_unknown_field(kind):
    resource = of_kind(chart(EVERYTHING), kind).popitem()[1]
    resource["spec"]["misspelt"] = 1
    with pytest.raises(Exception, match="misspelt"):
        validate(resource)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("image.prefix=", "prefix"),
        ("blobs.url=/a/folder", "s3://"),
        ("scoring.replica=3", "replica"),
        ("gateway.gpu=true", "gpu"),
        ("scoring.autoscaling.enabled=true", "prometheusUrl"),
        ("models.backbones={nameless}", "backbones"),
        ("models.alignment.make=true,models.alignment.file=/var/lib/dyad/models/a", "cacheClaim"),
        ("models.alignment.make=true,models.alignment.file=/tmp/a,models.cacheClaim=c", "under"),
    ],
)
def test_mistakes_in_the_values_are_refused(mistake, words):
    ended = subprocess.run([*HELM_TEMPLATE, *LEAST, "--set", mistake], capture_output=True)
    assert ended.returncode != 0 and words in ended.stderr.decode()


@each
def test_pods_are_restricted_and_get_only_their_secrets(values):
    holders = {}
    for name, pod in pods(chart(values)).items():
        (container,) = pod["spec"]["containers"]
        security = pod["spec"]["securityContext"] | container["securityContext"]
        assert image(container["image"])[2] == "{runAsUser}:{runAsGroup}".format(**security)
        assert security["runAsNonRoot"] and security["readOnlyRootFilesystem"]
        assert not pod["spec"]["enableServiceLinks"]
        for variable in container["env"]:
            if source := variable.get("valueFrom"):
                holders.setdefault(source["secretKeyRef"]["key"], set()).add(name)
    assert holders["owner-database-url"] == {"migration"}
    assert holders["operator-key"] == {"gateway"}
    assert holders["database-url"] == {"gateway", "registry", "finetune"}


def test_only_pods_that_ask_for_a_card_are_placed_on_one():
    specs = {name: pod["spec"] for name, pod in pods(chart(EVERYTHING)).items()}
    for name, spec in specs.items():
        (container,) = spec["containers"]
        signs = [
            "dyad-cuda" in container["image"],
            container["resources"]["limits"].get("nvidia.com/gpu") == 1,
            {"name": "DYAD_DEVICE", "value": "cuda"} in container["env"],
            spec.get("runtimeClassName") == "nvidia",
            "nvidia.com/gpu" in [toleration["key"] for toleration in spec.get("tolerations", [])],
        ]
        assert signs == [name in ["scoring", "finetune"]] * 5, name
    assert specs["scoring"]["nodeSelector"] == {"pool": "serving", "card": "h100"}
    assert specs["finetune"]["nodeSelector"] == {"card": "h100"}


def test_scoring_gets_the_backbones_as_one_list():
    (container,) = pods(chart(EVERYTHING))["scoring"]["spec"]["containers"]
    listed = "small=example/small,other=example/other+example/encoder"
    assert {"name": "DYAD_BACKBONES", "value": listed} in container["env"]


def selects(selector, pod):
    return selector["matchLabels"].items() <= pod["metadata"]["labels"].items()


def test_network_policies_allow_the_calls_in_the_settings_and_no_others():
    resources = chart(EVERYTHING)
    every, policies = pods(resources), of_kind(resources, "NetworkPolicy")
    hosts = {s["metadata"]["name"]: name for name, s in of_kind(resources, "Service").items()}
    needed = {
        (caller, hosts[url.hostname], url.port)
        for caller, pod in every.items()
        for variable in pod["spec"]["containers"][0]["env"]
        if (url := urlsplit(variable.get("value", ""))).hostname in hosts
    }

    def allowed(direction, peers):
        for own, pod in every.items():
            policy = policies[own]["spec"]
            assert selects(policy["podSelector"], pod)
            for rule in policy.get(direction, []):
                for peer in rule.get(peers, []):
                    for other in every:
                        if "podSelector" in peer and selects(peer["podSelector"], every[other]):
                            yield from ((own, other, port["port"]) for port in rule["ports"])

    assert len(needed) == 4
    assert set(allowed("egress", "to")) == needed
    assert {(caller, own, port) for own, caller, port in allowed("ingress", "from")} == needed
    assert all(rule["from"] for p in policies.values() for rule in p["spec"].get("ingress", []))
    assert {"ports": [{"port": 5432}]} not in policies["scoring"]["spec"]["egress"]
