"""Module, and the Modules that only hold others."""
