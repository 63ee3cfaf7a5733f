# shellcheck shell=bash
# Sourced by every CI script: moves to the repository's root, and installs tools once.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

ROOT=$PWD
RANKMELD=$(realpath -m "${RANKMELD:-target/release/rankmeld}")
export RANKMELD

die() {
    echo "error: $*" >&2
    exit 1
}

# apt_install PKG...: installs the Debian packages that are missing.
apt_install() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install PKG...: installs conda-forge's programs under target/tools, and puts them on PATH.
# Each has a prefix of its own, so that no two need agree on a library. PKG may be NAME=VERSION.
conda_install() {
    local package prefix
    for package; do
        prefix=$ROOT/target/tools/${package//=/-}
        if [[ ! -e $prefix/.installed ]]; then
            command -v micromamba >/dev/null ||
                die "micromamba is needed to install $package: see https://mamba.readthedocs.io"
            rm -rf "$prefix"
            micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package"
            touch "$prefix/.installed"
        fi
        PATH=$prefix/bin:$PATH
    done
}

# venv NAME PIP_ARGS...: installs into the environment target/venvs/NAME, and puts it on PATH.
venv() {
    local prefix=$ROOT/target/venvs/$1
    shift
    [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@"
    PATH=$prefix/bin:$PATH
}

# with_server SERVE_FLAG... -- COMMAND...: runs a command while $RANKMELD serves on a free port,
# which the command finds in RANKMELD_ADDR.
with_server() (
    flags=()
    while [[ $1 != -- ]]; do
        flags+=("$1")
        shift
    done
    shift
    exec {log}< <(exec "$RANKMELD" serve --listen 127.0.0.1:0 --shutdown-delay 0s "${flags[@]}" 2>&1)
    server=$!
    trap 'kill "$server"' EXIT
    while read -r -t 60 -u "$log" line || die "$RANKMELD did not start"; do
        [[ $line =~ listening\ address=([^ ]+) ]] && break
        echo "$line" >&2
    done
    RANKMELD_ADDR=${BASH_REMATCH[1]} "$@"
)

# python_types FILE...: runs mypy --strict in the current environment, with typed stubs of the proto.
python_types() {
    local stubs=$ROOT/target/python-types
    pip install --quiet --disable-pip-version-check \
        grpcio-tools mypy mypy-protobuf types-grpcio types-grpcio-status types-protobuf
    mkdir -p "$stubs"
    python -m grpc_tools.protoc -I proto --mypy_out="quiet:$stubs" --mypy_grpc_out="quiet:$stubs" rankmeld/v1/ranking.proto
    MYPYPATH=$stubs mypy --strict --config-file .ci/checks/mypy.ini --cache-dir target/mypy "$@"
}
