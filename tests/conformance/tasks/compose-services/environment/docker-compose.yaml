# No health check: Harbor would wait for ever, as Podman runs none without systemd.
services:
  main:
    depends_on:
      web:
        condition: service_started
      seed:
        condition: service_completed_successfully
    volumes:
      - shared:/shared
  seed:
    image: localhost/base:1
    command: sh -c "echo seeded > /shared/seed.txt"
    volumes:
      - shared:/shared
  web:
    build: ./web
    stop_signal: SIGKILL
    environment:
      SHOP: orchard
    networks:
      default:
        aliases: [shop]
    volumes:
      - ./site:/site:ro
      - shared:/shared

volumes:
  shared:
