# Dyad's four services on one machine. docs/deployment.md says how to make the secrets in `.env`.
name: dyad

x-database: &database
  DYAD_DATABASE_URL: postgres://dyad:${POSTGRES_PASSWORD:?}@postgres:5432/dyad
x-common: &common
  DYAD_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379
  DYAD_BLOB_URL: /var/lib/dyad/blobs
  DYAD_SERVICE_SECRET: ${SERVICE_SECRET:?}
x-service: &service
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  volumes: ["blobs:/var/lib/dyad/blobs"]
x-with-models: &with-models
  <<: *service
  image: dyad-cpu
  volumes: ["blobs:/var/lib/dyad/blobs", "models:/var/lib/dyad/models"]

services:
  gateway:
    <<: *service
    image: dyad-gateway
    build: { context: .., dockerfile: deploy/Dockerfile, target: gateway }
    environment:
      <<: [*common, *database]
      DYAD_LISTEN: 0.0.0.0:8080
      DYAD_OPERATOR_KEY: ${OPERATOR_KEY:?}
      DYAD_REGISTRY_URL: http://registry:8081
      DYAD_SCORING_URL: http://scoring:8082
      # Without a value, each is passed on from `.env` if it is there.
      DYAD_OIDC_ISSUER:
      DYAD_OIDC_AUDIENCE:
      DYAD_OIDC_ALGORITHM:
      DYAD_OIDC_JWKS_URL:
      DYAD_OIDC_TENANT_CLAIM:
      DYAD_OIDC_ROLE_CLAIM:
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    depends_on:
      registry: { condition: service_healthy }

  registry:
    <<: *service
    image: dyad-registry
    build: { context: .., dockerfile: deploy/Dockerfile, target: registry }
    environment:
      <<: [*common, *database]
      DYAD_LISTEN: 0.0.0.0:8081
      DYAD_SCORING_URL: http://scoring:8082
    depends_on:
      postgres: { condition: service_healthy }
      scoring: { condition: service_healthy }

  scoring:
    <<: *with-models
    build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
    command: [scoring]
    environment:
      <<: *common
      DYAD_LISTEN: 0.0.0.0:8082
      DYAD_MODEL:
      DYAD_SENTENCE_MODEL:
      DYAD_ALIGNMENT:
      DYAD_BACKBONES:
      DYAD_PREFIX_CACHE_MIB:
      DYAD_EPISODE_CACHE_MIB:
      DYAD_EPISODE_IDLE_SECONDS:
      HF_ENDPOINT:
      HF_TOKEN:
    depends_on:
      redis: { condition: service_started }

  finetune:
    <<: *with-models
    command: [finetune]
    environment:
      <<: [*common, *database]
      DYAD_SCORING_URL: http://scoring:8082
      DYAD_JOINT_MODEL_MIB:
      HF_ENDPOINT:
      HF_TOKEN:
    depends_on:
      registry: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_locks_per_transaction=512]
    shm_size: 256m
    environment:
      POSTGRES_USER: dyad
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_DB: dyad
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which is closed while the image sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dyad]
      interval: 5s

  redis:
    image: redis:8
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?}
      - --maxmemory
      - 2gb
      - --maxmemory-policy
      - volatile-lru
      # All of it can be rebuilt, so a full disk must not block writes.
      - --stop-writes-on-bgsave-error
      - "no"
    volumes: ["redis:/data"]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./chart/monitoring:/etc/prometheus/chart/monitoring:ro
      - prometheus:/prometheus

volumes:
  blobs:
  models:
  postgres:
  prometheus:
  redis:
