# syntax=docker/dockerfile:1
FROM localhost/base:1
RUN --mount=type=bind,source=greet,target=/greet install /greet /usr/local/bin/greet
USER nobody
WORKDIR /srv/new
RUN touch answer.txt
