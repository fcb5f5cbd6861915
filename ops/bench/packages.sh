# shellcheck shell=bash
# Sourced by `peers` and by ../check-types: what the peers in Python and Go need.

bench=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=ops/prerequisites.sh
. "$bench/../prerequisites.sh"

# Sets pip_home to the folder that holds the packages.
need_python_peers() {
    local version
    version=$({ python3 --version; cat "$bench/python/requirements.txt"; } | cksum | cut -d ' ' -f 1)
    pip_install "the benchmark's Python peers" "peers-$version" --no-deps --requirement "$bench/python/requirements.txt"
}

need_go() {
    has go || install Go golang-go golang go
}
