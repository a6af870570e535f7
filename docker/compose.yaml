# Settings and secrets go in .env beside this file; see docs/how-to/go-to-production.md.
name: condor-portal

x-portal: &portal
  build: {context: .., dockerfile: docker/Dockerfile}
  init: true
  restart: unless-stopped
  env_file: [{path: .env, required: false}]
  environment:
    DATABASE_URL: postgres://portal:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgresql/portal
    REDIS_URL: redis://redis:6379/0
    PORTAL_SECRET_KEY: ${PORTAL_SECRET_KEY:?make one with openssl rand -hex 32}
    PORTAL_URL: ${PORTAL_URL:?the address that users type}
  volumes: ["portal:/data"]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *portal
    command: [python, -m, portal, migrate, --no-input]
    restart: "no"
    depends_on:
      postgresql: {condition: service_healthy}

  web:
    <<: *portal
    command: [python, -m, portal, serve, --web-only]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *portal
    command: [python, -m, celery, --app=portal, worker, --concurrency=4]
    healthcheck:
      test: [CMD-SHELL, "python -m celery --app=portal inspect ping --destination=celery@$$(hostname)"]
      interval: 60s

  beat:
    <<: *portal
    command: [python, -m, celery, --app=portal, beat]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://web:8000/readyz')"]
      start_period: 120s

  postgresql:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=1GB] # a poll goes over a schedd's jobs several times
    shm_size: 1gb
    environment:
      POSTGRES_USER: portal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: ["postgresql:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=portal]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds only tasks, which beat sends again
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  portal:
  postgresql:
