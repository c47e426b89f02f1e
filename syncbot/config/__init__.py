"""The config file, and other tools' files that stand in for it."""
