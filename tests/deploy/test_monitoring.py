import json

import yaml

from manifests import EVERYTHING, chart, of_kind, queries, rules
from support import ROOT, run

CASES = ROOT / "tests/deploy/alerts.yaml"


def test_each_alert_fires_when_it_should():
    run("promtool", "test", "rules", CASES)
    checks = [
        c for test in yaml.safe_load(CASES.read_text())["tests"] for c in test["alert_rule_test"]
    ]
    for fires in [True, False]:
        tested = {check["alertname"] for check in checks if ("exp_alerts" in check) == fires}
        assert tested == {rule["alert"] for rule in rules()}


def test_the_configuration_and_every_query_parse(tmp_path):
    run("promtool", "check", "config", "deploy/prometheus.yaml")
    groups = of_kind(chart(EVERYTHING), "PrometheusRule")["monitoring"]["spec"]["groups"]
    recorded = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries())]
    file = tmp_path / "rules.json"
    file.write_text(json.dumps({"groups": [*groups, {"name": "queries", "rules": recorded}]}))
    run("promtool", "check", "rules", file)
