"""Every failure, in the shape of OpenAI's errors."""

import logging
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from sleuth.agent.backend import explain
from sleuth.errors import NotFoundError, SleuthError, UsageError

logger = logging.getLogger(__name__)

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
NO_RETRY = {"X-Should-Retry": "false"}
"""OpenAI's SDKs repeat a request after a 5xx, and each repeat would be another run."""


class ApiError(SleuthError):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, dict(headers or {})

    def body(self) -> dict[str, Any]:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind, message = _TYPES.get(self.status, usual), str(self).encode(errors="replace").decode()
        return {"error": {"message": message, "type": kind, "param": None, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self.headers)


def as_api_error(error: Exception) -> ApiError:
    """What the caller may know. A bug is logged, and none of its text leaves the server."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        code = {404: "not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        message = f"{error.detail.rstrip('.')}. docs/server.md lists the routes."
        return ApiError(error.status_code, code, message, error.headers)
    if isinstance(error, NotFoundError):
        return ApiError(404, "not_found", str(error))
    if isinstance(error, UsageError):
        return ApiError(400, "bad_request", str(error))
    if advice := explain(error):
        logger.warning("Request failed: %s", advice)
        return ApiError(503, "unavailable", advice)
    logger.error("Request failed", exc_info=error)
    message = f"Sleuth failed with {type(error).__name__}; its log has the details."
    return ApiError(500, "internal_error", message, NO_RETRY)
