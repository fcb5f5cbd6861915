#!/bin/sh
set -eu

if [ ! -s "$1" ]; then
    echo "$1 is empty or missing" >&2
    exit 65 # No retry can help.
fi
sum=$(sha256sum < "$1")
printf '{"sha256": "%s"}\n' "${sum%% *}"
