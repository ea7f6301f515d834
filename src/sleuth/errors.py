"""Errors that are meant for display: each message says what to change and holds no secret."""


class SleuthError(Exception):
    """Something failed. The command line exits with 1."""


class UsageError(SleuthError):
    """The input or the settings are wrong. The command line exits with 2."""


class NotFoundError(UsageError):
    """The named run, fact or collection does not exist, or belongs to someone else."""
