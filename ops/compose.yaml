# Stepwell with Postgres and Neo4j, harvesting Zenodo at 02:00. Put the two passwords in ops/.env, then:
#   docker compose -f ops/compose.yaml up -d
#   docker compose -f ops/compose.yaml logs stepwell    # has the link that creates the first admin
services:
  stepwell:
    build:
      context: ..
      dockerfile: ops/Dockerfile
    restart: unless-stopped
    stop_grace_period: 20s
    depends_on:
      postgres:
        condition: service_healthy
      neo4j:
        condition: service_started
    environment:
      DATABASE_URL: postgres://stepwell@postgres/stepwell
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in ops/.env}
      STEPWELL_DATABASE__REQUIRE_URL: "true"
      STEPWELL_ZENODO__TIME: "02:00"
      STEPWELL_ZENODO__TIMEZONE: ${TIMEZONE:-UTC}
      STEPWELL_ZENODO__QUERY: ${ZENODO_QUERY:-}
      STEPWELL_ZENODO__TOKEN: ${ZENODO_TOKEN:-}
      STEPWELL_ALERTS__WEBHOOK: ${ALERT_URL:-}
      STEPWELL_NEO4J__URI: bolt://neo4j:7687
      STEPWELL_NEO4J__USER: neo4j
      STEPWELL_NEO4J__PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD, of 8 or more characters, in ops/.env}
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - stepwell:/var/lib/stepwell

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: stepwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in ops/.env}
    healthcheck:
      # Over TCP, which the image's first, temporary server does not answer.
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "stepwell"]
      interval: 5s
      retries: 24
    volumes:
      - postgres:/var/lib/postgresql/data

  neo4j:
    image: neo4j:5
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD, of 8 or more characters, in ops/.env}
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data

volumes:
  stepwell:
  postgres:
  neo4j:
