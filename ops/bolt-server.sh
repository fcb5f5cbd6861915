# shellcheck shell=bash
# A Bolt server for the tests: ArcadeDB, on loopback. Its wheel brings the jars and a Java of its own.

ARCADEDB_VERSION=26.10.2.post1

bolt_server_start() {
    local home port
    pip_install "ArcadeDB, a Bolt server for the tests" "arcadedb-$ARCADEDB_VERSION" --no-deps "arcadedb-embedded==$ARCADEDB_VERSION"
    home=${pip_home:?}/arcadedb_embedded
    port=$(free_port)
    bolt_folder=$(mktemp -d)
    mkdir "$bolt_folder/config"
    export STEPWELL_TEST_BOLT_URI=bolt://127.0.0.1:$port STEPWELL_TEST_BOLT_USER=root STEPWELL_TEST_BOLT_PASSWORD=dummy-password

    local settings=(
        server.rootPath="$bolt_folder" server.mode=test server.rootPassword="$STEPWELL_TEST_BOLT_PASSWORD"
        'server.defaultDatabases=neo4j[]' server.httpIncomingHost=127.0.0.1 server.httpIncomingPort="$(free_port)"
        server.plugins=Bolt:com.arcadedb.bolt.BoltProtocolPlugin bolt.host=127.0.0.1 bolt.port="$port"
        bolt.defaultDatabase=neo4j support.autoRegister=false serverMetrics=false
    )
    (
        cd "$bolt_folder" || exit
        exec "$home/jre/bin/java" -Xmx512m -XX:TieredStopAtLevel=1 -cp "$home/jars/*" "${settings[@]/#/-Darcadedb.}" \
            com.arcadedb.server.ArcadeDBServer
    ) > "$bolt_folder/out.log" 2>&1 < /dev/null &
    bolt_pid=$!
    # Its ports open before its database exists.
    until grep -qs 'ArcadeDB Server started' "$bolt_folder/out.log"; do
        kill -0 "$bolt_pid" 2> /dev/null || { cat "$bolt_folder/out.log" >&2; return 1; }
        sleep 0.1
    done
}

bolt_server_stop() {
    if [ -n "${bolt_pid:-}" ]; then
        kill "$bolt_pid" 2> /dev/null || true
        wait "$bolt_pid" || true
        rm -rf "$bolt_folder"
    fi
}
