# For one machine: nothing here has a login, so every port is on loopback. See docs/deployment.md.
x-pawl: &pawl
  build: .
  # A leader that loses its Lease exits, and so does a replica that starts before Temporal.
  restart: unless-stopped
  user: ${PAWL_UID:-1000}
  depends_on: [temporal]
  environment:
    TEMPORAL_ADDRESS: temporal:7233
    KUBECONFIG: /etc/pawl/kubeconfig
  volumes:
    - ${PAWL_KUBECONFIG:-~/.kube/config}:/etc/pawl/kubeconfig:ro

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data

  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}
      # As long as request ids are remembered.
      DEFAULT_NAMESPACE_RETENTION: 720h
      # PostgreSQL has room for ten Keyword attributes, and pawl needs eight.
      SKIP_ADD_CUSTOM_SEARCH_ATTRIBUTES: "true"
    ports: ["127.0.0.1:7233:7233"]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # Or else a signal cannot be sent over plain HTTP.
      TEMPORAL_CSRF_COOKIE_INSECURE: "true"
    ports: ["127.0.0.1:8233:8080"]

  server:
    <<: *pawl
    command: [server, "--listen=0.0.0.0:7244", --insecure]
    ports: ["127.0.0.1:7244:7244"]

  worker:
    <<: *pawl
    command: [worker]

volumes:
  postgres:
