"""Errors that are shown to people. Each message names the cause and, where it can, the fix."""


class BriefgateError(Exception):
    """Base class. `status` is the HTTP status that the error is answered with."""

    status = 500


class ConfigError(BriefgateError):
    """A setting or a rule file is wrong."""


class InvalidInput(BriefgateError, ValueError):
    """A document, name or argument has the wrong shape. Nothing was written."""

    status = 422


class NotFound(BriefgateError):
    status = 404


class Forbidden(BriefgateError):
    status = 403


class Conflict(BriefgateError):
    """The writer worked from a version that is no longer the newest."""

    status = 412


class Unavailable(BriefgateError):
    """The database or the disk could not do its part. Nothing was acknowledged."""

    status = 503


class Refusal(BriefgateError):
    """A request that we answer ourselves with `status`, in the client's dialect."""

    def __init__(self, status: int, message: str, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
