FROM localhost/base:1
WORKDIR /app
COPY server.py /srv/server.py
