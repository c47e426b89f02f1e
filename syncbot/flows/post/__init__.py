"""From `Evidence` to a `Report`, and from that to the host and the target branch. It runs no project code."""
