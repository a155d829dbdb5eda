#!/usr/bin/env bash
# Install from a built wheel and from a git URL, with uv and with pip, and run the main job offline in each.
# The models must be cached already. It takes about 7 GB at a time.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
uv build --quiet --wheel --out-dir . "$root"

check() { # PYTHON INSTALLER SOURCE
  rm -rf env
  uv venv --quiet --seed --python "$1" env
  if [ "$2" = pip ]; then env/bin/pip install --quiet --no-compile "$3"; else uv pip install --quiet --python env "$3"; fi
  HF_HUB_OFFLINE=1 env/bin/redraft optimize --json | grep -o '"improved": [a-z]*' | head -1
  echo "ok: $*"
}

# gepa does not declare 3.15 yet, so only uv installs it there.
check 3.15 uv ./redraft-*.whl
check 3.14 uv "git+file://$root"
check 3.14 pip ./redraft-*.whl
check 3.14 pip "git+file://$root"
