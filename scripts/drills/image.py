"""What can be checked of the image, the Compose file and the systemd unit with no container engine."""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import yaml
from harness import BINARY, DEPLOY, MIB, ROOT, check, output, running, scratch

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
UNIT = (DEPLOY / "rankmeld.service").read_text()
CONFIG = DEPLOY / "config/rankmeld.toml"
# All that the image's base has besides OpenSSL and the C++ library.
BASE_LIBRARIES = {"libc.so.6", "libm.so.6", "libgcc_s.so.1"}


def instruction(name: str) -> str:
    """The arguments of the Dockerfile's last instruction of this name."""
    return str(re.findall(rf"^{name} (.*)", DOCKERFILE.replace("\\\n", " "), re.MULTILINE)[-1])


def check_build_context() -> None:
    """Cargo finds every target of the manifest among the files that .dockerignore lets through."""
    with scratch() as context:
        for pattern in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
            for path in ROOT.glob(pattern):
                (copy := context / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
                copy.symlink_to(path)
        output("cargo", "tree", "--locked", "--depth=0", f"--manifest-path={context}/Cargo.toml")


def check_process() -> None:
    """Runs the image's command and health check as its user, with its addresses moved to loopback."""
    needed = set(re.findall(r"(\S+) =>", output("ldd", BINARY)))
    check(needed <= BASE_LIBRARIES, f"the base image lacks {needed - BASE_LIBRARIES}")
    environment = dict(pair.split("=") for pair in instruction("ENV").split())
    environment = {
        name: re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", value) for name, value in environment.items()
    }
    user, group = instruction("USER").split(":")
    with scratch() as directory:
        directory.chmod(0o755)
        binary = shutil.copy(BINARY, directory)
        environment["RANKMELD_CONFIG"] = str(shutil.copy(CONFIG, directory))
        as_user = ["setpriv", "--no-new-privs"]
        if os.geteuid() == 0:
            as_user += [f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        with running([*as_user, binary, *json.loads(instruction("CMD"))], environment) as server:
            server.logged_address("listening")
            check(Path(f"/proc/{server.process.pid}").stat().st_uid != 0, "the server runs as root")
            _, *probe = json.loads(instruction("HEALTHCHECK").partition("CMD")[2])
            health = f"RANKMELD_HEALTH_LISTEN={server.logged_address('serving health')}"
            output("env", health, *as_user, binary, *probe)
            server.process.terminate()
            check(server.process.wait(30) == 0, "SIGTERM did not end the server cleanly")


def check_unit() -> None:
    with scratch() as directory:
        (unit := directory / "rankmeld.service").write_text(UNIT.replace("/usr/local/bin/rankmeld", BINARY))
        # A misspelt setting is only a warning.
        said = output("systemd-analyze", "verify", "--man=no", unit)
        check("rankmeld.service" not in said, said)


def check_agreement() -> None:
    """The files agree with each other, with the crate and with the server's flags."""
    compose = output("docker-compose", f"--file={DEPLOY}/compose.yaml", "config", "--format=json")
    deployment = (DEPLOY / "kubernetes/deployment.yaml").read_text()
    service = json.loads(compose)["services"]["rankmeld"]
    resources = yaml.safe_load(deployment)["spec"]["template"]["spec"]["containers"][0]["resources"]
    limit = tomllib.loads(CONFIG.read_text())["limits"]["max_memory_bytes"] * 3 // 2 // MIB
    check(int(service["mem_limit"]) == limit * MIB, f"Compose's memory limit is not {limit} MiB")
    check(resources["limits"]["memory"] == f"{limit}Mi", f"the Deployment's memory limit is not {limit} MiB")
    check(f"MemoryMax={limit}M\n" in UNIT, f"the unit's memory limit is not {limit} MiB")

    version = output(BINARY, "--version").split()[-1]
    tags = (
        service["image"],
        yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["images"][0]["newTag"],
    )
    check(all(tag.endswith(version) for tag in tags), f"the image tags {tags} are not {version}")

    usage, manual = output(BINARY, "serve", "--help"), (ROOT / "docs/operations.md").read_text()
    for variable in re.findall(r"RANKMELD_\w+", DOCKERFILE + UNIT + compose + deployment):
        check(f"{variable}=" in usage, f"the server does not read {variable}")
    for flag in re.findall(r"^ +(--[\w-]+) <", usage, re.MULTILINE):
        check(f"`{flag}" in manual, f"docs/operations.md lacks {flag}")


def main() -> None:
    for step in (check_build_context, check_process, check_unit, check_agreement):
        step()
        print(f"{step.__name__}: passed")


if __name__ == "__main__":
    main()
