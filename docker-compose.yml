# The service, PostgreSQL, Orthanc and the bridge. docs/deploy.md lists the variables.
name: brainslice

x-contained: &contained
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-log: &log
  BRAINSLICE_DATABASE_URL: postgresql://brainslice@postgres/brainslice
  PGPASSFILE: /secrets/postgres/pgpass

x-serving: &serving
  <<: *log
  BRAINSLICE_DEFAULT_MODEL: ${BRAINSLICE_DEFAULT_MODEL:-}
  # Uploads wait here in unlinked files; /tmp would hold them in memory.
  TMPDIR: /data

x-service: &service
  <<: *contained
  restart: unless-stopped
  stop_grace_period: 2m
  environment: *serving
  volumes: ["postgres-secrets:/secrets/postgres:ro", "scratch:/data"]
  networks: [default, log]
  depends_on:
    postgres: { condition: service_healthy }
    bridge-key: { condition: service_completed_successfully }

services:
  service:
    <<: *service
    build: { context: ., target: cpu }
    ports: ["${HTTP_ADDRESS:-127.0.0.1}:8000:8000"]

  service-gpu:
    <<: *service
    profiles: [gpu]
    build: { context: ., target: gpu }
    ports: ["${HTTP_ADDRESS:-127.0.0.1}:8001:8000"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: docker.io/library/postgres:15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: brainslice
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    volumes: ["postgres-secrets:/secrets/postgres:ro", "log:/var/lib/postgresql/data"]
    networks: [log]
    healthcheck:
      # Over TCP, which stays closed while the image sets up a new database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, brainslice]
      interval: 5s
      start_period: 60s
    depends_on:
      passwords: { condition: service_completed_successfully }

  orthanc:
    <<: *contained
    build: { context: ., target: orthanc }
    restart: unless-stopped
    environment:
      PACS_AET: ${PACS_AET:-}
      PACS_HOST: ${PACS_HOST:-}
      PACS_PORT: ${PACS_PORT:-}
      ORTHANC_STABLE_S: ${ORTHANC_STABLE_S:-}
      ORTHANC_MAX_MB: ${ORTHANC_MAX_MB:-}
    ports: ["${DICOM_ADDRESS:-127.0.0.1}:4242:4242", "127.0.0.1:8042:8042"]
    volumes: ["orthanc-secrets:/secrets/orthanc:ro", "studies:/data"]
    depends_on:
      passwords: { condition: service_completed_successfully }

  bridge:
    <<: *contained
    build: { context: ., target: cpu }
    restart: unless-stopped
    command: [brainslice, bridge]
    healthcheck: { disable: true }
    working_dir: /secrets/bridge
    environment:
      <<: *log
      BRAINSLICE_SERVICE_URL: http://${SERVICE_HOST:-service}:8000
      BRAINSLICE_SILENT: ${BRAINSLICE_SILENT:-}
      BRAINSLICE_KEY_IMAGES: ${BRAINSLICE_KEY_IMAGES:-}
      # Until a PACS is named, Orthanc holds the only copy of the results, so nothing is deleted.
      BRAINSLICE_PACS: ${PACS_HOST:+pacs}
      BRAINSLICE_RETENTION_DAYS: ${PACS_HOST:+${BRAINSLICE_RETENTION_DAYS:-14}}
      # Every study in this Orthanc was sent for the bridge, however long ago.
      BRAINSLICE_LOOK_BACK_DAYS: "36500"
    volumes: ["postgres-secrets:/secrets/postgres:ro", "bridge-secrets:/secrets/bridge:ro"]
    networks: [default, log]
    depends_on:
      bridge-key: { condition: service_completed_successfully }
      orthanc: { condition: service_started }

  passwords:
    build: { context: ., target: cpu }
    user: root
    command: [sh, /opt/deploy/passwords.sh]
    healthcheck: { disable: true }
    network_mode: none
    volumes: &set-up
      - postgres-secrets:/secrets/postgres
      - orthanc-secrets:/secrets/orthanc
      - bridge-secrets:/secrets/bridge

  bridge-key:
    <<: *contained
    build: { context: ., target: cpu }
    command: [sh, /opt/deploy/bridge-key.sh]
    healthcheck: { disable: true }
    environment: *log
    volumes: *set-up
    networks: [log]
    depends_on:
      postgres: { condition: service_healthy }

networks:
  default:
  log: { internal: true }

volumes:
  log:
  studies:
  scratch:
  postgres-secrets:
  orthanc-secrets:
  bridge-secrets:
