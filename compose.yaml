# After `make run`:  PLYSCOPE_API_KEY=... docker compose up --build
x-hardened: &hardened
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates its files

services:
  service:
    <<: *hardened
    build: { context: ., target: serving }
    environment:
      PLYSCOPE_API_KEY: ${PLYSCOPE_API_KEY:?set it to a long random key}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      # The parent directory, since a promotion replaces models/ct and models/tape.
      - { type: bind, source: ./models, target: /srv/plyscope/models, read_only: true, bind: { create_host_path: false } }
      - jobs:/srv/plyscope/jobs
    stop_grace_period: 30s

  mlflow:
    <<: *hardened
    build: { context: ., target: training }
    command: [plyscope, ui, --host, 0.0.0.0, --port, "5000"]
    user: ${PLYSCOPE_USER:-1000:1000} # the owner of ./mlflow
    ports: ["127.0.0.1:5000:5000"]
    volumes:
      - { type: bind, source: ./mlflow, target: /project/mlflow, bind: { create_host_path: false } }

volumes:
  jobs:
