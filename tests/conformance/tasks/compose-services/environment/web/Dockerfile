FROM localhost/base:1
WORKDIR /site
CMD ["python3", "-m", "http.server", "8000"]
