"""Prometheus scrapes a server, the alert rules pass their tests, and every dashboard panel has data."""

import asyncio
import json
import re
from contextlib import closing
from urllib.parse import urlencode

import yaml
from harness import DEPLOY, ROOT, check, fetch, free_port, output, running, scratch, serve, wait_for
from queries import Stream, connect, fusion

MONITORING = DEPLOY / "monitoring"


async def send_traffic(address: str) -> None:
    async with connect(address) as channel:
        with closing(Stream(address)) as stream:
            statuses = [await fusion(2, 100).ask(channel), stream.ask(fusion(2, 100))]
    check(statuses == ["OK", "OK"], f"calls ended as {statuses}")


def main() -> None:
    output("promtool", "check", "config", MONITORING / "prometheus.yaml")
    output("promtool", "test", "rules", MONITORING / "alerts.test.yaml")
    rules, tests = (MONITORING / "alerts.yaml").read_text(), (MONITORING / "alerts.test.yaml").read_text()
    alerts = set(re.findall(r"alert: (\w+)", rules))
    check(alerts == set(re.findall(r"alertname: (\w+)", tests)), "an alert has no test")
    dashboard = (MONITORING / "dashboard.json").read_text()
    expressions = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    address = f"127.0.0.1:{free_port()}"

    def has_data(expression: str) -> bool:
        for variable, value in {"$job": "rankmeld", "$instance": ".+", "$__rate_interval": "1m"}.items():
            expression = expression.replace(variable, value)
        reply = fetch(f"http://{address}/api/v1/query?{urlencode({'query': expression})}")
        return bool(json.loads(reply)["data"]["result"])

    with serve() as server, scratch() as directory:
        asyncio.run(send_traffic(server.address))
        config = yaml.safe_load((MONITORING / "prometheus.yaml").read_text())
        config["global"]["scrape_interval"] = "1s"
        config["rule_files"] = [str(MONITORING / file) for file in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"][0]["targets"] = [server.metrics_address]
        (file := directory / "prometheus.yaml").write_text(yaml.safe_dump(config))
        flags = [
            f"--config.file={file}",
            f"--storage.tsdb.path={directory}",
            f"--web.listen-address={address}",
        ]
        with running(["prometheus", *flags]):
            wait_for(lambda: has_data("count_over_time((up == 1)[1m:1s]) > 2"), "three scrapes", 60)
            names = set(re.findall(r"rankmeld_\w+", rules + dashboard))
            for expression in [*names, *expressions]:
                check(has_data(expression), f"Prometheus has nothing for {expression}")
        page = fetch(f"http://{server.metrics_address}/metrics")
    manual = (ROOT / "docs/operations.md").read_text()
    for name in re.findall(r"# TYPE (\w+)", page):
        check(name in manual, f"docs/operations.md lacks the metric {name}")
    print(f"{len(alerts)} alerts pass; {len(names)} metrics and {len(expressions)} panel queries have data")


if __name__ == "__main__":
    main()
