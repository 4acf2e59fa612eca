# Needs three passwords in .env, and has no default for any. See docs/operations.md#docker-compose.

x-hub: &hub
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - home:/var/lib/memoryhub
    - cache:/var/cache/memoryhub
  environment:
    DATABASE_URL: "postgres://hub:${HUB_DATABASE_PASSWORD:?put it in .env}@postgres:5432/hub"
    CELERY_BROKER_URL: "redis://:${REDIS_PASSWORD:?put it in .env}@redis:6379/0"
    # These are passed on if .env or the shell sets them.
    HF_ENDPOINT:
    HF_TOKEN:
    MEMORYHUB_ALLOWED_HOSTS:
    MEMORYHUB_EMBEDDER:
    MEMORYHUB_LLM_CONCURRENCY:
    MEMORYHUB_LLM_KEY:
    MEMORYHUB_LLM_MODEL:
    MEMORYHUB_LLM_REPLY_TOKENS:
    MEMORYHUB_LLM_TIMEOUT:
    MEMORYHUB_LLM_URL:
    MEMORYHUB_LLM_VISION:
    MEMORYHUB_MASTER_KEY:
    MEMORYHUB_METRICS_TOKEN:
    MEMORYHUB_PUBLIC_URL:
    MEMORYHUB_RATE_LIMIT:
    MEMORYHUB_RERANKER:
    MEMORYHUB_SECRET_KEY:
    MEMORYHUB_THREADS:
    MEMORYHUB_WEBHOOK_SECRET:
    MEMORYHUB_WEBHOOK_URL:
    MEMORYHUB_WEB_PROCESSES:
    MEMORYHUB_WHISPER:
    OTEL_EXPORTER_OTLP_ENDPOINT:
    OTEL_EXPORTER_OTLP_HEADERS:
    OTEL_SERVICE_NAME:

x-role: &role
  <<: *hub
  restart: unless-stopped
  depends_on:
    prepare: {condition: service_completed_successfully}

x-background: &background
  <<: *role
  # Recalls come first when both want the processor.
  cpu_shares: 128
  healthcheck:
    test: [CMD-SHELL, "find /tmp/heartbeat -mmin -2 | grep -q ."]
    interval: 15s
    start_period: 60s

services:
  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    shm_size: 256mb
    command:
      - postgres
      - --shared_buffers=256MB
      # Errors, their details and the statements behind them quote users' text.
      - --log_min_messages=log
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?put it in .env}"
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8
      HUB_DATABASE_PASSWORD: "${HUB_DATABASE_PASSWORD:?put it in .env}"
    volumes:
      - postgres:/var/lib/postgresql/data
      # `z` lets the container read it under SELinux.
      - ./deploy/database.sql:/docker-entrypoint-initdb.d/database.sql:ro,z
    healthcheck:
      # Over TCP: while the image sets the database up, only its socket answers.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=hub]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    # It keeps nothing: the jobs are in Postgres, and a lost message is sent again.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?put it in .env}"]
    environment:
      REDISCLI_AUTH: "${REDIS_PASSWORD:?put it in .env}"
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s

  prepare:
    <<: *hub
    command: [memoryhub, prepare, --address, "${HUB_ADDRESS:-127.0.0.1:8000}"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  web:
    <<: *role
    command: [memoryhub, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["${HUB_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
      interval: 10s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *background
    command: [memoryhub, worker, --heartbeat, /tmp/heartbeat]
    deploy: {replicas: 2}

  llm-worker:
    <<: *background
    command: [memoryhub, worker, --queue, llm, --heartbeat, /tmp/heartbeat]

  media-worker:
    <<: *background
    command: [memoryhub, worker, --queue, media, --heartbeat, /tmp/heartbeat]
    healthcheck:
      # One clip can take minutes.
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -30 | grep -q ."]
      interval: 15s
      start_period: 60s

  scheduler:
    <<: *background
    command: [memoryhub, scheduler, --heartbeat, /tmp/heartbeat]

volumes:
  postgres:
  home:
  cache:
