# docker compose --file deploy/compose.yaml up --build
name: rankmeld

services:
  rankmeld:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: rankmeld:0.1.0
    pull_policy: build
    environment:
      RANKMELD_CONFIG: /etc/rankmeld/rankmeld.toml
    volumes:
      # The directory, since a mount of one file goes stale when an editor replaces the file.
      - ./config:/etc/rankmeld:ro
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:9464:9464
    mem_limit: 768m
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    # Longer than --shutdown-delay and --shutdown-timeout together.
    stop_grace_period: 30s
    restart: unless-stopped
