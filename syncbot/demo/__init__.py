"""A real upstream and a patched fork of the bundled library, to try the bot on."""
