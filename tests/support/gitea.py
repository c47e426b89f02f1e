"""A real Gitea on loopback: a forge that we did not write."""

import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support.github.loopback import Loopback
from tests.support.repos import git
from tests.support.tools import installed

_SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


def eventually(look, seconds=60):
    """Gitea does much of its work in queues."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"nothing after {seconds} s"
        time.sleep(0.2)
    return found


@contextmanager
def running_gitea(*users):
    # Gitea refuses root, so it gets a folder that `nobody` can reach, with a copy of the program.
    with tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True) as home:
        gitea = Gitea(Path(home))
        with gitea.start("web", stdout=subprocess.DEVNULL) as server:
            try:
                eventually(gitea.is_up)
                for user in users:
                    gitea.add_user(user)
                yield gitea
            finally:
                gitea.adapter.stop()
                server.kill()


class Gitea:
    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.home, self.url, self.tokens = home, f"http://127.0.0.1:{port}", {}
        self._account = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        shutil.copy(installed("bin/gitea"), home)
        (home / "app.ini").write_text(_SETTINGS.format(home=home, port=port))
        for path in home, home / "app.ini":
            os.chown(path, self._account.pw_uid, -1)
        self.adapter = Loopback(self._adapt)

    def start(self, *arguments, **pipes):
        env = {"HOME": str(self.home), "USER": self._account.pw_name, "PATH": os.defpath}
        command = [self.home / "gitea", "--config", self.home / "app.ini", "--work-path", self.home, *arguments]
        return subprocess.Popen(command, env=env, cwd=self.home, user=self._account.pw_uid, text=True, **pipes)

    def is_up(self):
        with suppress(requests.ConnectionError):
            return _request("GET", f"{self.url}/api/healthz").ok

    def add_user(self, name):
        account = ["--username", name, "--password", "only-for-tests-1", "--email", f"{name}@example.invalid"]
        token = ["--must-change-password=false", "--access-token", "--access-token-scopes", "all"]
        said, _ = self.start("admin", "user", "create", *account, *token, stdout=subprocess.PIPE).communicate(
            timeout=60
        )
        self.tokens[name] = next(line.split()[-1] for line in said.splitlines() if "token" in line)

    def call(self, user, method, path, **body):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        reply = _request(method, f"{self.url}/api/v1/{path}", headers=headers, json=body or None)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def push(self, user, repo, slug, branch="main"):
        git(repo.path, "push", "-q", f"{self.url.replace('//', f'//{user}:{self.tokens[user]}@')}/{slug}.git", branch)
        eventually(lambda: _request("GET", f"{self.url}/api/v1/repos/{slug}/branches/{branch}").ok)

    def env(self, user, adapted=False):
        api_url = f"{self.adapter.url if adapted else self.url}/api/v1"
        return {"GITHUB_SERVER_URL": self.url, "GITHUB_API_URL": api_url, "GITHUB_TOKEN": self.tokens[user]}

    def _adapt(self, method, target, headers, body):
        """All passes through but the merge button, which Gitea spells differently."""
        if method == "PUT" and target.endswith("/merge"):
            asked = json.loads(body)
            method, body = "POST", json.dumps({"Do": asked["merge_method"], "head_commit_id": asked["sha"]})
        kept = {name: headers[name] for name in ("Authorization", "Content-Type") if name in headers}
        reply = _request(method, self.url + target, headers=kept, data=body)
        return reply.status_code, {"Link": reply.headers.get("Link", "")}, reply.content


def _request(method, url, **details):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=60, **details)
