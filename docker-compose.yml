# Run deploy/make-secrets once, then `docker compose up -d`. docs/deployment.md has the settings in .env.
name: adapos

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-adapos: &adapos
  <<: *service
  build: {context: ., target: serve}
  user: ${ADAPOS_USER:?run deploy/make-secrets first}
  read_only: true

services:
  adapos:
    <<: *adapos
    environment:
      ADAPOS_API_KEY: ${ADAPOS_API_KEY:?run deploy/make-secrets first}
      # Each of these is passed on only if .env sets it. Paths are relative to data/.
      ADAPOS_MODEL:
      ADAPOS_SITE:
      ADAPOS_RECORD:
      ADAPOS_RECORD_MAX_MB:
      ADAPOS_RECORD_KEEP_NEWEST:
      ADAPOS_RECORD_DISABLED:
      ADAPOS_DISABLE:
      ADAPOS_GATHER_WAIT_S:
      ADAPOS_GATHER_WINDOW_S:
      ADAPOS_ALLOW_HOST:
      ADAPOS_MAX_BODY_MB:
      ADAPOS_MAX_BATCH:
      ADAPOS_MAX_QUEUE:
      ADAPOS_DEADLINE_S:
      ADAPOS_MAX_DEVICES:
      ADAPOS_MAX_LISTENERS:
      ADAPOS_THREADS:
    ports: ["${ADAPOS_BIND:-127.0.0.1}:${ADAPOS_PORT:-8000}:8000"]
    volumes:
      # The folder, because a mounted file would miss a model that is renamed into place.
      - ./data:/data:ro
      - ./data/recordings:/data/recordings
    cpus: ${ADAPOS_CPUS:-1.5}
    mem_limit: ${ADAPOS_MEMORY:-1g}

  demo:
    <<: *adapos
    profiles: [demo]
    command: [demo, --url, "http://adapos:8000"]
    environment:
      ADAPOS_API_KEY:
    healthcheck: {disable: true}
    depends_on:
      adapos: {condition: service_healthy}
    cpus: 0.5
    mem_limit: 256m

  # Any command that needs torch: docker compose run --rm train train recordings --site site.json --out model.onnx
  train:
    <<: *adapos
    profiles: [train]
    build:
      context: .
      target: train
      args: [TORCH_INDEX]
    restart: "no"
    network_mode: none
    tmpfs: [/tmp]
    volumes: ["./data:/data"]
    cpus: ${TRAIN_CPUS:-2}
    mem_limit: ${TRAIN_MEMORY:-8g}

  # Its root is writable because Compose copies a secret that comes from a variable into the container.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --storage.tsdb.retention.size=4GB
    secrets: [ADAPOS_API_KEY]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    cpus: 0.5
    mem_limit: 512m

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    entrypoint: [sh, /etc/alertmanager/start, --storage.path=/alertmanager]
    environment:
      ALERT_WEBHOOK:
    read_only: true
    tmpfs: [/tmp]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    cpus: 0.25
    mem_limit: 128m

  grafana:
    <<: *service
    image: grafana/grafana:11.6.5
    env_file: deploy/grafana/grafana.env
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets first}
    ports: ["${GRAFANA_BIND:-127.0.0.1}:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/datasource.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/provider.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/dashboard.json:ro
      - grafana:/var/lib/grafana
    cpus: 1
    mem_limit: 512m

secrets:
  ADAPOS_API_KEY: {environment: ADAPOS_API_KEY}

volumes:
  prometheus:
  alertmanager:
  grafana:
