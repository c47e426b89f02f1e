"""Git's own HTTP server, behind GitHub's checks of who may read and push."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from tests.support.github.records import Refusal

GIT_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)")
_SETTINGS = {
    "core.hooksPath": str(Path(__file__).with_name("hooks")),
    "http.receivePack": "true",
    "receive.hideRefs": "refs/pull/",
    "receive.autoGc": "false",
    "uploadpack.allowAnySHA1InWant": "true",
    "uploadpack.allowFilter": "true",
}


def serve(double, request, headers):
    """The status, the headers and the bytes of the reply."""
    slug, action = GIT_PATH.fullmatch(request.path).groups()
    pushing = "git-receive-pack" in (action, request.query.get("service"))
    try:
        repo, grant = _admit(double, slug, request.token, pushing)
    except Refusal as refusal:
        challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if refusal.status == 401 else {}
        return refusal.status, challenge | {"Content-Type": "text/plain"}, str(refusal).encode()
    env = {
        "PATH": os.environ["PATH"],
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_PROJECT_ROOT": str(repo.path.parent),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        "PATH_INFO": f"/{repo.path.name}/{action}",
        "QUERY_STRING": urlencode(request.query),
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
    }
    settings = [word for setting in _SETTINGS.items() for word in ("-c", "=".join(setting))]
    env |= _rules(repo, grant) if pushing else {}
    output = subprocess.run(
        ["git", *settings, "http-backend"], input=request.body, env=env, capture_output=True, timeout=120
    ).stdout
    repo.refresh()
    head, _, content = output.partition(b"\r\n\r\n")
    replied = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(replied.pop("Status", "200").split()[0]), replied, content


def _admit(double, slug, token, pushing):
    grant = double.grant_of(token)
    repo = double.repos.get(slug.lower())
    if not grant and (pushing or not repo or repo.private):
        raise Refusal(401, "Authentication required.")
    repo = double.visible(slug, grant)
    if pushing and repo.archived:
        raise Refusal(403, "This repository was archived so it is read-only.")
    if pushing and not ("contents" in grant.writes and repo.may_write(grant.login)):
        raise Refusal(403, f"Permission to {repo.slug}.git denied to {grant.login}.")
    return repo, grant


def _rules(repo, grant):
    """What hooks/update enforces."""
    holder, lack = (
        ("a GitHub App", "`workflows` permission") if grant.is_app else ("a Personal Access Token", "`workflow` scope")
    )
    refusal = f"refusing to allow {holder} to create or update workflow `%s` without {lack}"
    passing = [
        f"refs/heads/{branch}:{commit}"
        for branch, rule in repo.protected.items()
        for commit in {status.commit for status in repo.status_log}
        if not rule.pull_request and not repo.unmet_check(branch, commit)
    ]
    return {
        "PROTECTED": " ".join(f"refs/heads/{branch}" for branch in repo.protected),
        "PASSING": " ".join(passing),
        "WORKFLOW_REFUSAL": "" if "workflows" in grant.writes else refusal,
    }
