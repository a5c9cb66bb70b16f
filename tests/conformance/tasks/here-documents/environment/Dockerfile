FROM localhost/base:1
ARG WORD=hello
COPY --chmod=755 <<EOF /usr/local/bin/greet
#!/bin/sh
echo $WORD \$(cat /etc/whom)
EOF
RUN cat <<EOF >/etc/whom
world
EOF
WORKDIR /app
