# shellcheck shell=bash
# Neo4j Community for the tests, from Maven Central, with Bolt on loopback and nothing that calls out.
# STEPWELL_TEST_NEO4J_VERSION picks another release. Those from 2025 on need Java 21, in JAVA_HOME.

# neo4j_start [JAVA_OPTION…]
neo4j_start() {
    local port java version=${STEPWELL_TEST_NEO4J_VERSION:-5.26.30} main=Neo4jCommunity
    [[ $version != 5.* ]] || main=CommunityEntryPoint
    maven_install "Neo4j, for the graph" org.neo4j neo4j "$version"
    port=$(free_port)
    neo4j_folder=$(mktemp -d)
    export STEPWELL_TEST_BOLT_URI=bolt://127.0.0.1:$port STEPWELL_TEST_BOLT_USER=neo4j STEPWELL_TEST_BOLT_PASSWORD=dummy-password

    mkdir "$neo4j_folder/conf"
    cat > "$neo4j_folder/conf/neo4j.conf" << END
server.default_listen_address=127.0.0.1
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:$port
server.http.enabled=false
server.memory.pagecache.size=256m
dbms.usage_report.enabled=false
db.tx_log.preallocate=false
# Wrong passwords would lock the next test out.
dbms.security.auth_max_failed_attempts=0
# Only later releases know these.
server.config.strict_validation.enabled=false
dbms.fleet_manager.enabled=false
server.fleet_discovery.enabled=false
END
    java=("${JAVA_HOME:+$JAVA_HOME/bin/}java" -XX:+UseSerialGC "$@" -cp "${maven_home:?}/*")
    NEO4J_HOME=$neo4j_folder NEO4J_CONF=$neo4j_folder/conf \
        "${java[@]}" org.neo4j.cli.AdminTool dbms set-initial-password "$STEPWELL_TEST_BOLT_PASSWORD" > /dev/null
    "${java[@]}" "org.neo4j.server.$main" --home-dir="$neo4j_folder" --config-dir="$neo4j_folder/conf" \
        --console-mode > "$neo4j_folder/out.log" 2>&1 < /dev/null &
    neo4j_pid=$!
    # It gives up if the port is taken.
    until_logged $neo4j_pid 'Started\.$' "$neo4j_folder/out.log" "$neo4j_folder/logs/neo4j.log"
}

neo4j_stop() {
    if [ -n "${neo4j_pid:-}" ]; then
        kill -KILL "$neo4j_pid" 2> /dev/null || true
        wait "$neo4j_pid" 2> /dev/null || true
        rm -rf "$neo4j_folder"
    fi
}
