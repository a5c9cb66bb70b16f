services:
  main:
    depends_on:
      web:
        condition: service_healthy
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
    healthcheck:
      test: ["CMD", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/8000"]
      interval: 1s
      retries: 60

volumes:
  shared:
