# From the repository's root: docker build -f ops/Dockerfile -t stepwell .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs ./
COPY benches benches
COPY examples examples
COPY migrations migrations
COPY python python
COPY state_machines state_machines
COPY src src
RUN cargo build --release --locked --bin stepwell

FROM debian:bookworm-slim
# Debian keeps only the newest version of each package, so a pinned one would soon not install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl python3 python3-venv tini \
        poppler-utils tesseract-ocr tesseract-ocr-nld \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/stepwell stepwell
COPY --from=build /source/target/release/stepwell /usr/local/bin/stepwell

USER 10001
# Your stepwell.toml and state_machines go here.
WORKDIR /var/lib/stepwell
VOLUME /var/lib/stepwell
# A private Postgres would be lost with the container.
ENV STEPWELL_DATABASE__REQUIRE_URL=true \
    STEPWELL_WEB__LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["tini", "--", "stepwell"]
CMD ["serve"]
