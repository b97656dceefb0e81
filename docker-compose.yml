# One machine. Only Perdure has a port on the host, on loopback.
# docs/deployment.md says what to change for production.
name: perdure

services:
  eventstore:
    image: eventstore/eventstore:24.10.14
    restart: unless-stopped
    environment:
      EVENTSTORE_INSECURE: "true"
      EVENTSTORE_CLUSTER_SIZE: "1"
      EVENTSTORE_NODE_PORT: "2113"
      EVENTSTORE_RUN_PROJECTIONS: None
      EVENTSTORE_TELEMETRY_OPTOUT: "true"
    volumes:
      - eventstore:/var/lib/eventstore
    healthcheck:
      test: ["CMD", "curl", "--fail", "--silent", "http://127.0.0.1:2113/health/live"]
      interval: 5s
      timeout: 5s
      retries: 24

  postgres:
    image: postgres:18.1-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-perdure}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers only on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "perdure"]
      interval: 5s
      timeout: 5s
      retries: 24

  perdure:
    build: .
    restart: unless-stopped
    init: true
    # Longer than worker.drainTimeout.
    stop_grace_period: 30s
    depends_on:
      eventstore:
        condition: service_healthy
      postgres:
        condition: service_healthy
    environment:
      DATABASE_URL: postgres://perdure@postgres:5432/perdure
      PGPASSWORD: ${POSTGRES_PASSWORD:-perdure}
      EVENTSTORE_URL: esdb://eventstore:2113?tls=false
      PERDURE_MASTER_KEY: ${PERDURE_MASTER_KEY:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
      OPENAI_MODEL: ${OPENAI_MODEL:-}
    ports:
      - 127.0.0.1:4000:4000
    volumes:
      - ./docker/perdure.config.yaml:/app/config/perdure.config.yaml:ro
      - secrets:/app/config/.perdure
    healthcheck:
      test:
        [
          "CMD",
          "node",
          "-e",
          "fetch('http://127.0.0.1:4000/readyz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))",
        ]
      interval: 10s
      timeout: 5s
      start_period: 30s

volumes:
  eventstore:
  postgres:
  secrets:
