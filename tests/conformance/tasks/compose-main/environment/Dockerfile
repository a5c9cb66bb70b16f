FROM localhost/base:1
WORKDIR /app
COPY old.txt /srv/data/
