FROM localhost/base:1
COPY . /tests
COPY stale.txt /app/out/
WORKDIR /grading
