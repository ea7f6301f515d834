# `./run up` writes the secrets to .env and starts this stack. See docs/oracle.md.
name: sleuth

x-sleuth: &sleuth
  build: .
  env_file:
    - path: .env
      required: false
  volumes:
    - sleuth-cache:/home/sleuth/.cache
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# .env holds the addresses that work on the host. These replace them inside the stack.
x-environment: &environment
  SLEUTH_ENV: production
  DB_DSN: oracle:1521/FREEPDB1
  DB_USER: ${DB_USER:-SLEUTH}
  DB_PASSWORD: ${DB_PASSWORD:?run ./run up, which writes the secrets to .env}
  DB_READER_USER: ${DB_READER_USER:-SLEUTH_READER}
  DB_READER_PASSWORD: ${DB_READER_PASSWORD:?run ./run up, which writes the secrets to .env}
  SLEUTH_SEARXNG_URL: http://searxng:8080
  SLEUTH_LLM_BASE_URL: ${STACK_LLM_BASE_URL:-${SLEUTH_LLM_BASE_URL:-}}
  SLEUTH_LLM_MODEL: ${SLEUTH_LLM_MODEL:-}
  SLEUTH_LLM_API_KEY: ${SLEUTH_LLM_API_KEY:-}
  OCI_GENAI_API_KEY: ${OCI_GENAI_API_KEY:-}
  WEBUI_SECRET_KEY: "" # Empty means unset. This key signs Open WebUI's logins.

services:
  oracle:
    image: ${ORACLE_IMAGE:-container-registry.oracle.com/database/free:23.26.3.0}
    environment:
      ORACLE_PWD: ${DB_ADMIN_PASSWORD:?run ./run up, which writes the secrets to .env}
    ports:
      - 127.0.0.1:${ORACLE_PORT:-1521}:1521
    volumes:
      - oracle-data:/opt/oracle/oradata
      - ./deploy/oracle:/opt/oracle/scripts/startup:ro,z
    healthcheck:
      # Newer images keep their scripts in SCRIPT_BASE_DIR.
      test: test -f /tmp/sleuth-started && "$${SCRIPT_BASE_DIR:-$$ORACLE_BASE}/checkDBStatus.sh"
      interval: 10s
      timeout: 30s
      retries: 6
      start_period: 20m
    shm_size: 1g
    stop_grace_period: 2m
    restart: unless-stopped

  setup:
    <<: *sleuth
    command: [db, setup]
    environment:
      <<: *environment
      DB_ROOT_DSN: oracle:1521/FREE
      DB_ADMIN_USER: SYS
      DB_ADMIN_PASSWORD: ${DB_ADMIN_PASSWORD:?run ./run up, which writes the secrets to .env}
    depends_on:
      oracle:
        condition: service_healthy
    restart: "no"

  sleuth:
    <<: *sleuth
    environment:
      <<: *environment
      # The server never holds the administrator's password.
      DB_ADMIN_PASSWORD: ""
      DB_ROOT_DSN: ""
      SLEUTH_API_KEY: ${SLEUTH_API_KEY:?run ./run up, which writes the secrets to .env}
      SLEUTH_ADMIN_KEY: ${SLEUTH_ADMIN_KEY:?run ./run up, which writes the secrets to .env}
      SLEUTH_JWT_SECRET: ${SLEUTH_JWT_SECRET:?run ./run up, which writes the secrets to .env}
    ports:
      - 127.0.0.1:${SLEUTH_PORT:-8000}:8000
    extra_hosts:
      - host.docker.internal:host-gateway
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client as http; server = http.HTTPConnection('127.0.0.1', 8000, timeout=8);
          server.request('GET', '/health'); assert server.getresponse().status == 200
      interval: 10s
      timeout: 10s
      start_period: 3m
    depends_on:
      setup:
        condition: service_completed_successfully
      searxng:
        condition: service_started
    init: true
    stop_grace_period: 40s
    restart: unless-stopped

  searxng:
    image: ${SEARXNG_IMAGE:-docker.io/searxng/searxng:2026.11.21-c6ee3e9fd}
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?run ./run up, which writes the secrets to .env}
      FORCE_OWNERSHIP: "false"
    ports:
      - 127.0.0.1:${SEARXNG_HOST_PORT:-8888}:8080
    volumes:
      - ./deploy/searxng/settings.yml:/etc/searxng/settings.yml:ro,z
    restart: unless-stopped

  open-webui:
    image: ${WEBUI_IMAGE:-ghcr.io/open-webui/open-webui:v0.12.4}
    environment:
      WEBUI_SECRET_KEY: ${WEBUI_SECRET_KEY:?run ./run up, which writes the secrets to .env}
      WEBUI_AUTH: ${WEBUI_AUTH:-true}
      CORS_ALLOW_ORIGIN: http://127.0.0.1:${WEBUI_PORT:-3000};http://localhost:${WEBUI_PORT:-3000}
      # Otherwise the first start's settings would stick.
      ENABLE_PERSISTENT_CONFIG: "false"
      # Otherwise only the administrator would see the models.
      BYPASS_MODEL_ACCESS_CONTROL: "true"

      # The adapter, and the headers that tell it who is asking and why.
      OPENAI_API_BASE_URLS: http://sleuth:8000/v1
      OPENAI_API_KEYS: ${SLEUTH_API_KEY:-}
      ENABLE_FORWARD_USER_INFO_HEADERS: "true"
      FORWARD_USER_INFO_HEADER_JWT_SECRET: ${SLEUTH_JWT_SECRET:-}
      OPENAI_API_CONFIGS: >-
        {"0": {"headers": {
        "X-OpenWebUI-Task": "{{TASK}}",
        "X-OpenWebUI-Message-Id": "{{MESSAGE_ID}}",
        "X-OpenWebUI-User-Message-Id": "{{USER_MESSAGE_ID}}",
        "X-OpenWebUI-Parent-Id": "{{USER_MESSAGE_PARENT_ID}}"}}}
      # Sleuth brings its own tools.
      DEFAULT_MODEL_METADATA: '{"capabilities": {"builtin_tools": false, "usage": true}}'

      # It contacts nothing but the adapter.
      OFFLINE_MODE: "true"
      ENABLE_VERSION_UPDATE_CHECK: "false"
      ENABLE_OLLAMA_API: "false"
      ENABLE_COMMUNITY_SHARING: "false"
      ENABLE_OTEL: "false"
      ANONYMIZED_TELEMETRY: "false"
      ENABLE_PIP_INSTALL_FRONTMATTER_REQUIREMENTS: "false"
      # Attachments are passed on whole. The embedding URL does not follow the chat URL.
      BYPASS_EMBEDDING_AND_RETRIEVAL: "true"
      RAG_EMBEDDING_ENGINE: openai
      RAG_OPENAI_API_BASE_URL: http://sleuth:8000/v1
      RAG_OPENAI_API_KEY: ${SLEUTH_API_KEY:-}
      # The browser loads no remote media that an answer points at.
      CONTENT_SECURITY_POLICY: >-
        img-src 'self' data: blob:; media-src 'self' data: blob:; frame-src 'self' blob:
    ports:
      - 127.0.0.1:${WEBUI_PORT:-3000}:8080
    healthcheck:
      start_period: 5m # The image's own test, with time for its first start.
    volumes:
      - webui-data:/app/backend/data
    depends_on:
      sleuth:
        condition: service_healthy
    restart: unless-stopped

volumes:
  oracle-data:
  sleuth-cache:
  webui-data:
