# shellcheck shell=bash
# Sourced by the scripts in this folder: installs what they need and this machine lacks.

export PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"

has() { command -v "$1" > /dev/null; }

free_port() {
    python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# until_logged PID PATTERN FILE…: waits for a server's line, and shows its log if it ends first.
until_logged() {
    until grep -qs "$2" "${@:3}"; do
        kill -0 "$1" 2> /dev/null || { cat "$3" >&2; return 1; }
        sleep 0.1
    done
}

# Says what is about to be installed, and on a terminal asks first.
agree() {
    local answer
    echo "Missing: $1"
    echo "To install it, this will run: $2"
    if [ -t 0 ]; then
        read -r -p "Go ahead? [Y/n] " answer
        case "$answer" in
            "" | [Yy]*) ;;
            *) echo "Install it yourself, then run this again." >&2; exit 1 ;;
        esac
    fi
}

# install WHAT APT_PACKAGES DNF_PACKAGES BREW_PACKAGES
install() {
    local sudo="" command
    [ "$(id -u)" = 0 ] || sudo="sudo "
    if has apt-get; then
        command="${sudo}apt-get update -q && ${sudo}env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $2"
    elif has dnf; then
        command="${sudo}dnf install -y $3"
    elif has brew; then
        command="brew install $4"
    else
        echo "Missing: $1. Install it with your package manager, then run this again." >&2
        exit 1
    fi
    agree "$1" "$command"
    sh -c "$command"
}

need_rust() {
    local wanted found command
    has cc || install "a C compiler" build-essential gcc gcc
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    found=$(rustc --version 2> /dev/null | cut -d ' ' -f 2) || true
    if [ "$(printf '%s\n' "$wanted" "${found:-0}" | sort -V | head -n 1)" = "$wanted" ]; then
        return
    elif has rustup; then
        command="rustup toolchain install $wanted --profile default"
    else
        has curl || install curl "curl ca-certificates" curl curl
        command="curl -fsS https://sh.rustup.rs | sh -s -- -y --default-toolchain $wanted"
    fi
    agree "Rust $wanted or later" "$command"
    sh -c "$command"
    export PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH" RUSTUP_TOOLCHAIN="$wanted"
}

# Only the programs are needed: Stepwell starts a server of its own.
need_postgres() {
    local initdb
    for initdb in "$(command -v initdb)" /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb \
        /opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb; do
        if [ -x "$initdb" ] && [ "$("$initdb" --version | grep -Eo '[0-9]+' | head -n 1)" -ge 14 ]; then
            return
        fi
    done
    install "PostgreSQL 14 or later" postgresql postgresql-server postgresql@17
}

# pip_install WHAT FOLDER PIP_ARGUMENT…: installs into a folder of the cache, and sets pip_home to that.
pip_install() {
    pip_home=${XDG_CACHE_HOME:-$HOME/.cache}/stepwell/$2
    [ ! -d "$pip_home" ] || return 0
    python3 -m pip --version > /dev/null || install pip python3-pip python3-pip python
    agree "$1" "pip install ${*:3} (into $pip_home)"
    rm -rf "$pip_home.new"
    python3 -m pip install --quiet --target "$pip_home.new" "${@:3}"
    mv "$pip_home.new" "$pip_home"
}

# clamav_install: sets clamscan to one for the tests, or fails. Debian's is only unpacked: installed, it would
# start fetching signatures, and every transfer on this machine would be scanned.
clamav_install() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/stepwell/clamav library package
    clamscan=$(command -v clamscan) && return 0
    clamscan=$folder/clamscan
    [ ! -x "$clamscan" ] || return 0
    has apt-get || return 1
    agree "ClamAV, to scan transfers" "apt-get download clamav and its libraries (into $folder)"
    mkdir -p "$folder"
    apt-cache show clamav > /dev/null 2>&1 || apt-get update -q
    library=$(apt-cache depends clamav | grep -o 'libclamav[0-9]*' | head -1)
    # shellcheck disable=SC2046 # One word for each package.
    (cd "$folder" && apt-get download -q clamav "$library" $(apt-cache depends clamav "$library" |
        grep -oE 'lib(mspack|json-c|tfm)[0-9a-z]*' | sort -u)) || return 1
    for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder"; done
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s/usr/bin/clamscan" "$@"\n' \
        "$(echo "$folder"/usr/lib/*-linux-*)" "$folder" > "$clamscan"
    chmod +x "$clamscan"
}

# npm_install WHAT NAME VERSION: installs it in a folder of the cache, and sets npm_home to the package there.
npm_install() {
    local folder=${XDG_CACHE_HOME:-$HOME/.cache}/stepwell/$2-$3
    npm_home=$folder/node_modules/$2
    [ ! -d "$npm_home" ] || return 0
    has npm || install npm npm npm node
    agree "$1" "npm install $2@$3 (into $folder)"
    mkdir -p "$folder"
    npm install --silent --ignore-scripts --prefix "$folder" "$2@$3"
}

# maven_install WHAT GROUP ARTIFACT VERSION: puts its jars in a folder of the cache, and sets maven_home to that.
maven_install() {
    maven_home=${XDG_CACHE_HOME:-$HOME/.cache}/stepwell/$3-$4
    has mvn || install "Maven and Java" "maven default-jre-headless" maven maven
    [ ! -d "$maven_home" ] || return 0
    agree "$1" "mvn dependency:copy-dependencies, for $2:$3:$4 (into $maven_home)"
    rm -rf "$maven_home.new"
    mkdir -p "$maven_home.new"
    cat > "$maven_home.new/pom.xml" << END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>stepwell</groupId><artifactId>jars</artifactId><version>0</version>
  <dependencies>
    <dependency><groupId>$2</groupId><artifactId>$3</artifactId><version>$4</version></dependency>
  </dependencies>
</project>
END
    mvn --quiet --batch-mode --file "$maven_home.new/pom.xml" dependency:copy-dependencies -DoutputDirectory=.
    mv "$maven_home.new" "$maven_home"
}

# conda_install WHAT FOLDER PACKAGE: installs from conda-forge into a folder of the cache, and sets
# conda_home to that. It fails where there is no conda.
conda_install() {
    local conda
    conda_home=${XDG_CACHE_HOME:-$HOME/.cache}/stepwell/$2
    [ ! -e "$conda_home/installed" ] || return 0
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    agree "$1" "$conda create -p $conda_home -c conda-forge $3"
    rm -rf "$conda_home"
    "$conda" create -qy -p "$conda_home" -c conda-forge "$3" || exit
    touch "$conda_home/installed"
}

# The tests start brokers of their own, from the programs under this prefix.
need_rabbitmq() {
    if conda_install "RabbitMQ, for the specimen events" rabbitmq rabbitmq-server; then
        export STEPWELL_TEST_RABBITMQ=$conda_home
    else
        [ -d /usr/lib/rabbitmq ] || install RabbitMQ rabbitmq-server rabbitmq-server rabbitmq
        export STEPWELL_TEST_RABBITMQ=/usr
    fi
}
