# shellcheck shell=bash
# Sourced by a benchmark. Sets $stepwell to STEPWELL_BIN or a fresh release build, and goes to a scratch folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
[ -n "${STEPWELL_BIN:-}" ] || cargo build --release --locked --quiet --manifest-path "$root/Cargo.toml"
stepwell=$(realpath "${STEPWELL_BIN:-${CARGO_TARGET_DIR:-$root/target}/release/stepwell}")
unset DATABASE_URL "${!STEPWELL_@}"
folder=$(mktemp -d)
cd "$folder" || exit
trap '"$stepwell" db stop > /dev/null; rm -rf "$folder"' EXIT

milliseconds() {
    local start
    sync
    start=$(date +%s%N)
    "$@" > /dev/null || return
    echo $((($(date +%s%N) - start) / 1000000))
}

# Of three.
median() { sort -n | sed -n 2p; }
