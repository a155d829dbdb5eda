"""Failures that a user can act on. Each message names the remedy."""


class RedraftError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(RedraftError):
    """A file, flag or setting is wrong."""

    exit_status = 2
