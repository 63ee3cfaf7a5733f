# shellcheck shell=bash
# Installs the drills' Python packages, and generates the contract's messages for them.

# shellcheck source=.ci/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../.ci/lib.sh"

venv drills --requirement scripts/drills/requirements.txt
export PYTHONPATH=$ROOT/target/drills
mkdir -p "$PYTHONPATH"
python -m grpc_tools.protoc -I proto/rankmeld/v1 --python_out="$PYTHONPATH" --pyi_out="$PYTHONPATH" ranking.proto
