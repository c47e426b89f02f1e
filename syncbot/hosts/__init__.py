"""What a forge adds to git: pull requests, comments and statuses."""
