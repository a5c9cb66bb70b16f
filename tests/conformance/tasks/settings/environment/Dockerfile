FROM localhost/base:1
RUN mkdir -m 777 /work
