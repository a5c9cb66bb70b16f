FROM localhost/base:1
WORKDIR /app
