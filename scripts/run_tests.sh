#!/usr/bin/env bash
# Installs the package, the test tools and a browser, then runs every test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv .venv
.venv/bin/pip install -q -e ".[test]"

if ! command -v chromium chromium-browser google-chrome chrome >/dev/null; then
  if grep -qsx "ID=debian" /etc/os-release; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
  else
    .venv/bin/playwright install --with-deps chromium
  fi
fi

.venv/bin/pytest -n 2 "$@"
