# Two equal nodes on one PostgreSQL board. docs/install.md has the steps.

name: parlor

x-node: &node
  build: { context: .., dockerfile: deploy/Containerfile }
  command: [up]
  restart: unless-stopped
  depends_on:
    postgres: { condition: service_healthy }
  volumes: ["./parlor.toml:/var/lib/parlor/parlor.toml:ro"]
  # Longer than `drain`, so that running turns can finish.
  stop_grace_period: 60s
  healthcheck:
    test: curl --fail --silent "http://127.0.0.1:$$PORT/readyz"
    interval: 5s

x-board: &board
  DATABASE_URL: postgres://parlor:${POSTGRES_PASSWORD:?put one in deploy/.env}@postgres/parlor

# A node has one port inside and outside its container, so that its links work in both.
services:
  one:
    <<: *node
    environment: { <<: *board, PORT: "7410" }
    ports: ["127.0.0.1:7410:7410"]

  two:
    <<: *node
    environment: { <<: *board, PORT: "7411" }
    ports: ["127.0.0.1:7411:7411"]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: parlor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in deploy/.env}
    volumes: ["board:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets up a new database listens only on its socket.
      test: pg_isready --host 127.0.0.1 --username parlor
      interval: 2s
      start_period: 60s

volumes:
  board:
