# shellcheck shell=bash
# OpenSearch for the tests, on loopback. Sourced after prerequisites.sh.

search_server_start() {
    local home as_nobody=()
    # It is in neither Debian nor Fedora. Without it, its tests say that they were skipped.
    conda_install "OpenSearch, for the dossiers" opensearch opensearch || return 0
    search_folder=$(mktemp -d)
    home=${conda_home:?}
    mkdir -p "$home/libexec/opensearch/plugins" "$search_folder"/run/{logs,tmp}
    cp -r "$home/libexec/opensearch/config" "$search_folder/run"
    sed -i "s#logs/#$search_folder/run/logs/#g; /AlwaysPreTouch/d" "$search_folder/run/config/jvm.options"
    if [ "$(id -u)" = 0 ]; then
        # It refuses to run as root, and root's home is closed to others.
        cp -al "$home" "$search_folder/home" 2> /dev/null || cp -aT "$home" "$search_folder/home"
        home=$search_folder/home
        chmod 755 "$search_folder"
        chown -R 65534:65534 "$search_folder/run"
        as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    fi
    export STEPWELL_TEST_SEARCH_URL
    STEPWELL_TEST_SEARCH_URL=http://127.0.0.1:$(free_port)
    # A small limit on requests, so that every test meets it.
    local settings=(
        network.host=127.0.0.1 http.port="${STEPWELL_TEST_SEARCH_URL##*:}" transport.port="$(free_port)"
        discovery.type=single-node path.data="$search_folder/run/data" path.logs="$search_folder/run/logs"
        cluster.routing.allocation.disk.threshold_enabled=false http.max_content_length=100kb
    )
    (
        cd "$search_folder/run" || exit
        export OPENSEARCH_JAVA_HOME=$home/lib/jvm OPENSEARCH_PATH_CONF=$PWD/config OPENSEARCH_TMPDIR=$PWD/tmp
        export OPENSEARCH_JAVA_OPTS='-Xms512m -Xmx512m -XX:TieredStopAtLevel=1'
        exec "${as_nobody[@]}" "$home/libexec/opensearch/bin/opensearch" "${settings[@]/#/-E}"
    ) > "$search_folder/out.log" 2>&1 < /dev/null &
    search_pid=$!
    until_logged $search_pid 'recovered \[0\] indices' "$search_folder/out.log"
}

search_server_stop() {
    if [ -n "${search_pid:-}" ]; then
        kill "$search_pid" 2> /dev/null || true
        wait "$search_pid" || true
        rm -rf "$search_folder"
    fi
}
