services:
  main:
    build:
      context: ${CONTEXT_DIR}
    image: ${MAIN_IMAGE_NAME}
    working_dir: /srv/work
    command: ["sh", "-c", "echo $$SEASON > /tmp/started; exec sleep infinity"]
    env_file: orchard.env
    environment:
      - FRUIT=${TREE}-${SKILLDESK_UNSET:-fruit}
    volumes:
      - ./data:/srv/data
      - ./colour.txt:/srv/colour.txt:ro
    deploy:
      resources:
        limits:
          cpus: ${CPUS}
          memory: ${MEMORY}
