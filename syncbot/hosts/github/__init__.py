"""GitHub and GitHub Enterprise. Importing this is cheap: PyGithub loads with the first request."""
