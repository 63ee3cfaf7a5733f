"""A kube-apiserver accepts the manifests, strictly validated and under the restricted Pod Security level.

There is no kubelet, so no pod runs.
"""

import json
import secrets
import subprocess
from pathlib import Path

from harness import DEPLOY, Command, check, free_port, output, running, scratch, wait_for


def etcd(directory: Path, url: str) -> Command:
    peer = f"http://127.0.0.1:{free_port()}"
    return [
        "etcd",
        f"--data-dir={directory}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]


def apiserver(directory: Path, store: str, port: int, token: str) -> Command:
    (tokens := directory / "tokens.csv").write_text(f"{token},drill,drill,system:masters\n")
    output("openssl", "genrsa", "-out", key := directory / "accounts.key", "2048")
    return [
        "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={directory}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--service-account-issuer=drill",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
    ]


def main() -> None:
    store, port, token = f"http://127.0.0.1:{free_port()}", free_port(), secrets.token_hex()
    with (
        scratch() as directory,
        running(etcd(directory, store)),
        running(apiserver(directory, store, port, token)),
    ):
        # An empty kubeconfig keeps the drill away from any cluster that this user has.
        (kubeconfig := directory / "kubeconfig").touch()
        kubectl = [
            "kubectl",
            f"--kubeconfig={kubeconfig}",
            f"--cache-dir={directory}/cache",
            f"--server=https://127.0.0.1:{port}",
            f"--certificate-authority={directory}/apiserver.crt",
            f"--token={token}",
            "--namespace=drill",
        ]
        ready = [*kubectl, "get", "--raw=/readyz"]
        wait_for(
            lambda: subprocess.run(ready, capture_output=True, check=False).returncode == 0, "the API", 180
        )
        output(*kubectl, "create", "namespace", "drill")
        output(*kubectl, "label", "namespace", "drill", "pod-security.kubernetes.io/warn=restricted")
        print(
            output(*kubectl, "apply", "--kustomize", DEPLOY, "--validate=strict", "--warnings-as-errors"),
            end="",
        )

        # The API server checks each object alone, and not that they find each other.
        items = json.loads(
            output(*kubectl, "get", "deployments,services,hpa,pdb,configmaps", "--output=json")
        )["items"]
    found = {(item["kind"], item["metadata"]["name"]): item.get("spec") for item in items}
    pod = found["Deployment", "rankmeld"]["template"]
    labels, ports = (
        pod["metadata"]["labels"],
        {port["name"] for port in pod["spec"]["containers"][0]["ports"]},
    )
    for name in ("rankmeld", "rankmeld-headless"):
        service = found["Service", name]
        check(service["selector"] == labels, f"the Service {name} selects other pods")
        check(all(port["targetPort"] in ports for port in service["ports"]), f"{name} names a missing port")
    check(
        found["PodDisruptionBudget", "rankmeld"]["selector"]["matchLabels"] == labels,
        "the budget guards no pod",
    )
    scaled = found["HorizontalPodAutoscaler", "rankmeld"]["scaleTargetRef"]
    check((scaled["kind"], scaled["name"]) in found, "the autoscaler scales nothing")
    check(
        ("ConfigMap", pod["spec"]["volumes"][0]["configMap"]["name"]) in found, "the pod mounts no ConfigMap"
    )


if __name__ == "__main__":
    main()
