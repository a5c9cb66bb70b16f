#!/usr/bin/env python3
"""A real WordPress on loopback, from Debian's packages, in a folder that is removed at the end.

serve.py                      starts it, prints the variables to export, and waits for Ctrl-C
serve.py wordpress v1|v2      switches the theme of the site that those variables name
serve.py wordpress reset      undoes every change to it but the theme
"""

import contextlib
import getpass
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETUP = Path(__file__).resolve().parent / "setup"
WORDPRESS = Path("/usr/share/wordpress")
THEMES = {"v1": "twentytwentyone", "v2": "twentytwentythree"}
PACKAGES = "wordpress mariadb-server-core php-cli php-mysql " + " ".join(
    f"wordpress-theme-{theme}" for theme in THEMES.values()
)
# Not the users' tables, which hold the logins of browsers that may still be open.
TABLES = "options posts postmeta comments commentmeta terms termmeta term_taxonomy"
TABLES += " term_relationships"


def main(words):
    if not words:
        return serve()
    if len(words) != 2 or words[0] != "wordpress" or words[1] not in (*THEMES, "reset"):
        print(__doc__, file=sys.stderr)
        return 2
    folder = Path(os.environ.get("WORDPRESS_FOLDER", ""))
    if not (folder / "db.sock").exists():
        sys.exit(
            "No site is running in WORDPRESS_FOLDER. Start serve.py and export what it prints."
        )
    if words[1] == "reset":
        copies = (
            f"TRUNCATE wp_{table}; INSERT wp_{table} SELECT * FROM clean.wp_{table};"
            for table in TABLES.split()
        )
        theme = "SELECT option_value INTO @theme FROM wp_options WHERE option_name = 'template';"
        sql(folder, f"USE site; {theme} {' '.join(copies)} {set_theme('@theme')}")
    else:
        sql(folder, f"USE site; {set_theme(repr(THEMES[words[1]]))}")
    return 0


def set_theme(value):
    names = "('template', 'stylesheet')"
    return f"UPDATE wp_options SET option_value = {value} WHERE option_name IN {names};"


def serve():
    os.environ["PATH"] += ":/usr/sbin"  # Where Debian keeps mariadbd.
    themes = [WORDPRESS / "wp-content/themes" / theme for theme in THEMES.values()]
    if not all([*map(shutil.which, ["php", "mariadb", "mariadbd"]), *map(Path.is_dir, themes)]):
        sys.exit(f"Install Debian's packages first: sudo apt-get install {PACKAGES}")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wordpress-")))
        database = stack.enter_context(start_database(folder))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        url = "http://{}:{}".format(*address)
        variables = {
            "WORDPRESS_V1": url,
            "WORDPRESS_V2": url,
            "WORDPRESS_USER": "admin",
            "WORDPRESS_PASSWORD": secrets.token_hex(12),
            "WORDPRESS_FOLDER": str(folder),
        }
        env = os.environ | variables | {"PHP_CLI_SERVER_WORKERS": "4"}
        install(folder, env)
        command = ["php", "-q", "-S", url.removeprefix("http://"), "-t", folder / "www"]
        web = stack.enter_context(server(command, folder, socket.AF_INET, address, env))

        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}", flush=True)
        print("WordPress is ready. Ctrl-C stops it and removes its folder.", file=sys.stderr)
        while database.poll() is None and web.poll() is None:
            time.sleep(0.5)
        sys.exit(f"A server stopped:\n{(folder / 'log').read_text()[-2000:]}")
    return 0


def start_database(folder):
    """It has no port, only a socket in a folder that is ours alone, and so needs no accounts."""
    (folder / "db").mkdir()
    command = [
        *("mariadbd", "--no-defaults", "--skip-networking", "--skip-grant-tables"),
        *("--skip-innodb", "--default-storage-engine=MyISAM"),  # Quick to start and to reset.
        f"--user={getpass.getuser()}",
        f"--datadir={folder}/db",
        f"--socket={folder}/db.sock",
    ]
    return server(command, folder, socket.AF_UNIX, str(folder / "db.sock"))


def install(folder, env):
    www = folder / "www"
    run(["cp", "-RL", WORDPRESS, www])  # Debian links to libraries outside that folder.
    shutil.copy(SETUP / "wp-config.php", www)
    (www / "wp-content/mu-plugins").mkdir()
    shutil.copy(SETUP / "offline.php", www / "wp-content/mu-plugins")
    sql(folder, "CREATE DATABASE site; CREATE DATABASE clean;")
    run(["php", SETUP / "install.php", THEMES["v1"]], env)
    copies = (f"CREATE TABLE clean.wp_{t} SELECT * FROM site.wp_{t};" for t in TABLES.split())
    sql(folder, " ".join(copies))


@contextlib.contextmanager
def server(command, folder, family, address, env=None):
    """Runs `command` for the length of the block, which starts once `address` answers."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        deadline = time.monotonic() + 120
        while not answers(family, address):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{command[0]} did not start:\n{(folder / 'log').read_text()[-2000:]}")
            time.sleep(0.05)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # With PHP's workers. No data is worth saving.
        process.wait()


def answers(family, address):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0


def sql(folder, statements):
    run(["mariadb", "--no-defaults", f"--socket={folder}/db.sock", "-e", statements])


def run(command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
