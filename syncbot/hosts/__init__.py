"""What a forge adds to git: pull requests, comments, issues and statuses.

The files here hold what every forge needs. A forge's own package only makes requests and reads replies.
"""
