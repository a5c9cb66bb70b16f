FROM localhost/base:1 AS parent
COPY start.sh /start.sh
RUN chmod 755 /start.sh && chmod 777 /srv
ENTRYPOINT ["/start.sh", "ripe"]

FROM parent
ENV COLOUR=yellow
WORKDIR /srv
USER nobody
