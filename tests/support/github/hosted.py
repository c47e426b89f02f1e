"""One repository on the double: real git, and what GitHub keeps beside it."""

from tests.support.github.records import Issue, Protection, Pull, Refusal, Review, Status, invalid
from tests.support.repos import Repo


class HostedRepo(Repo):
    """A `Repo` with pull requests, issues, statuses and settings. Its methods are what people do on the web."""

    def __init__(self, double, path, slug, parent=None):
        super().__init__(path)
        self.double = double
        self.slug = slug
        self.owner, self.name = slug.split("/")
        self.url = f"{double.url}/{slug}.git"
        self.parent = parent
        self.private = False
        self.archived = False
        self.has_issues = True
        self.actions_may_open_pulls = True
        self.approval_policy = "first_time_contributors"
        self.merge_methods = {"merge", "squash"}
        self.roles = {self.owner: "admin", "maintainer": "write", "sync-user": "write"}
        self.teams = set()
        self.workflows = {}
        """Paths to states, such as `active` or `disabled_fork`."""
        self.protected = {}
        self.status_log = []
        self.check_runs = {}
        """Commits to `{name: conclusion}`."""
        self.numbered = {}

    @property
    def pulls(self):
        self.refresh()
        return [item for item in self.numbered.values() if isinstance(item, Pull)]

    @property
    def issues(self):
        return [item for item in self.numbered.values() if not isinstance(item, Pull)]

    def statuses(self, commit):
        """Contexts to their latest `Status`."""
        latest = {status.context.lower(): status for status in self.status_log if status.commit == commit}
        return {status.context: status for status in latest.values()}

    def set_status(self, commit, context, state, author="other-ci[bot]", **details):
        self.status_log.append(status := Status(author, commit, context, state, **details))
        return status

    def protect(self, branch="main", *, checks=(), approvals=0, pull_request=True):
        """With `pull_request=False`, a fast-forward whose commit has passed `checks` may still be pushed."""
        self.protected[branch] = Protection(tuple(checks), approvals, pull_request)

    def open_issue(self, title, body=None, *, author="maintainer"):
        issue = Issue(number=len(self.numbered) + 1, author=author, title=title, body=body)
        self.numbered[issue.number] = issue
        return issue

    def open_pull(self, branch, *, source=None, base="main", author=None, title="A change", **details):
        """From a branch of this repository, by `maintainer`; or of `source`, by its owner."""
        author = author or (source.owner if source else "maintainer")
        source = source or self
        for key, tip in ("head", source.tip(branch)), ("base", self.tip(base)):
            if not tip:
                raise Refusal(422, "Validation Failed", {"resource": "PullRequest", "field": key, "code": "invalid"})
        if any((p.state, p.source, p.branch, p.base) == ("open", source, branch, base) for p in self.pulls):
            raise invalid("PullRequest", f"A pull request already exists for {source.owner}:{branch}.")
        if self.contains(source.tip(branch), base):
            raise invalid("PullRequest", f"No commits between {base} and {branch}")
        number = len(self.numbered) + 1
        pull = Pull(number=number, author=author, title=title, source=source, branch=branch, base=base, **details)
        self.numbered[number] = pull
        self.refresh()
        return pull

    def review(self, pull, author="maintainer", state="APPROVED"):
        """Of the pull request's present head. Other states: CHANGES_REQUESTED, COMMENTED, DISMISSED."""
        self.refresh()
        pull.reviews.append(review := Review(author, state, pull.head))
        pull.reviewers[:] = [login for login in pull.reviewers if login != author]
        return review

    def merge(self, pull, method="merge", *, title=None, message=None):
        """The merge button. Returns the base branch's new tip."""
        self.refresh()
        if method not in self.merge_methods:
            kind = {"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}[method]
            raise Refusal(405, f"{kind} are not allowed on this repository.")
        if pull.draft:
            raise Refusal(405, "Pull Request is still a draft")
        if pull.state != "open" or not (tree := self.merged_tree(pull)):
            raise Refusal(405, "Pull Request is not mergeable")
        if unmet := self.unmet_rule(pull):
            raise Refusal(405, unmet)
        squash = method == "squash"
        title = title or (f"{pull.title} (#{pull.number})" if squash else f"Merge pull request #{pull.number}")
        parents = ["-p", pull.base_tip, *([] if squash else ["-p", pull.head])]
        people = {"GIT_COMMITTER_NAME": "GitHub", "GIT_AUTHOR_NAME": pull.author}
        text = f"{title}\n\n{message or ''}".strip() + "\n"
        pull.merge_commit = self.git("commit-tree", tree, *parents, stdin=text.encode(), env=people)
        self.git("update-ref", f"refs/heads/{pull.base}", pull.merge_commit, pull.base_tip)
        pull.state = "merged"
        return pull.merge_commit

    def merged_tree(self, pull):
        """None on a conflict, which is when git prints more than the tree."""
        lines = self.git("merge-tree", "--write-tree", pull.base_tip, pull.head, check=False).splitlines()
        return lines[0] if len(lines) == 1 else None

    def unmet_check(self, branch, commit):
        states = {context.lower(): status.state for context, status in self.statuses(commit).items()}
        for context in self.protected[branch].checks:
            if (state := states.get(context.lower())) != "success":
                word = {None: "expected", "pending": "pending"}.get(state, "failing")
                return f'Required status check "{context}" is {word}.'
        return None

    def unmet_rule(self, pull):
        if pull.base not in self.protected:
            return None
        needed = self.protected[pull.base].approvals
        verdicts = {review.author: review.state for review in pull.reviews if review.state != "COMMENTED"}
        if sum(state == "APPROVED" and self.may_write(login) for login, state in verdicts.items()) < needed:
            return f"At least {needed} approving review is required by reviewers with write access."
        return self.unmet_check(pull.base, pull.head)

    def may_write(self, login):
        return login.endswith("[bot]") or self.roles.get(login) in ("admin", "maintain", "write")

    def refresh(self):
        """Follow the branches, which tests also move behind the server's back."""
        with self.double.lock:
            opened = [item for item in self.numbered.values() if isinstance(item, Pull) and item.state == "open"]
            tips = {repo: repo.branches() for pull in opened for repo in (self, pull.source) if repo}
            for pull in opened:
                head = tips[pull.source].get(pull.branch) if pull.source else pull.head
                self._follow(pull, head, tips[self].get(pull.base))

    def _follow(self, pull, head, base_tip):
        if (head, base_tip) == (pull.head, pull.base_tip):
            return
        if head and head != pull.head:
            self.git("fetch", "-q", "--no-tags", pull.source.path, f"+{head}:refs/pull/{pull.number}/head")
            pull.head = head
        if base_tip and self.contains(pull.head, pull.base):
            pull.state, pull.merge_commit = "merged", base_tip
        elif not head or not base_tip:
            pull.state = "closed"
        pull.base_tip = base_tip or pull.base_tip
