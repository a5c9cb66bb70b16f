"""Size limits on input. A file past one is refused at once, with a message that names it."""

MAX_FILE_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 64
MAX_YAML_NODES = 100_000
MAX_PATTERN_CHARS = 10_000
# Python refuses to read or print an integer past 4,300 digits.
MAX_NUMBER_CHARS = 1_000
# For estimates. Bytes, since a Chinese or Russian character costs more than an English one.
BYTES_PER_TOKEN = 4
