# shellcheck shell=bash
# InvenioRDM for the tests, on loopback, with a Postgres and a Redis of its own.
# Sourced after prerequisites.sh.

inveniordm_install() {
    # It needs OpenSearch, which is in conda-forge too. Without them, its tests say that they were skipped.
    conda_install "Redis, for InvenioRDM" redis redis-server || return 0
    inveniordm_redis=${conda_home:?}/bin/redis-server
    local pins=ops/inveniordm/requirements.txt
    pip_install "InvenioRDM, for the harvest" "inveniordm-$(cksum < $pins | cut -d ' ' -f 1)" \
        --no-deps --no-compile --requirement $pins
    inveniordm_packages=${pip_home:?}
}

# inveniordm_start STEPWELL SEARCH_URL: returns at once. Requests wait until it is ready.
inveniordm_start() {
    local redis_port database
    [ -n "${inveniordm_packages:-}" ] || return 0
    inveniordm_folder=$(mktemp -d)
    inveniordm_stepwell=(env -i -C "$inveniordm_folder" PATH="$PATH" "$1")
    "${inveniordm_stepwell[@]}" db migrate > /dev/null
    database=$("${inveniordm_stepwell[@]}" db url)

    redis_port=$(free_port)
    "$inveniordm_redis" --bind 127.0.0.1 --port "$redis_port" --save '' > "$inveniordm_folder/redis.log" &
    inveniordm_pids=($!)
    until_logged $! 'Ready to accept' "$inveniordm_folder/redis.log"

    PYTHONPATH=$inveniordm_packages PYTHONPYCACHEPREFIX=$inveniordm_packages/compiled PYTHONWARNINGS=ignore \
        INVENIO_INSTANCE_PATH=$inveniordm_folder \
        python3 ops/inveniordm/serve.py "$database" "redis://127.0.0.1:$redis_port" "$2" \
        > "$inveniordm_folder/out.log" 2>&1 < /dev/null &
    inveniordm_pids+=($!)
    until_logged $! '^http://' "$inveniordm_folder/out.log"
    export STEPWELL_TEST_INVENIORDM STEPWELL_TEST_INVENIORDM_LOG=$inveniordm_folder/out.log
    STEPWELL_TEST_INVENIORDM=$(grep -m 1 '^http://' "$inveniordm_folder/out.log")
}

inveniordm_stop() {
    if [ -n "${inveniordm_folder:-}" ]; then
        kill "${inveniordm_pids[@]}" 2> /dev/null || true
        "${inveniordm_stepwell[@]}" db stop > /dev/null || true
        rm -rf "$inveniordm_folder"
    fi
}
