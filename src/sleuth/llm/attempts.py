"""The attempts of one call: what to send next after a failure, or which error to end with."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from sleuth.llm.endpoint import Endpoint
from sleuth.llm.errors import ContextTooLongError, ModelError, ModelSetupError
from sleuth.llm.quirks import Quirks, Request, refused_feature, stated_ceiling

BACKOFF_SECONDS = (0.5, 1.0, 2.0)
MAX_WAIT_SECONDS = 60.0

_TOO_LONG = re.compile(
    r"context.?(length|size|window|limit)|maximum (prompt|input|model) length|too many tokens"
    r"|(prompt|input|messages?|request) (is |are |was )?too (long|large)|reduce the length"
    r"|input (token count|length|tokens).{0,40}exceed|`inputs` tokens",
    re.I,
)
_BAD_KEY = re.compile(
    r"(incorrect|invalid|missing).api.?key|api.?key.{0,10}(not valid|invalid)", re.I
)
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance)|credit balance", re.I)
_NO_MODEL = re.compile(
    r"(unknown|invalid|no such|unsupported|not a valid).model|retired|decommissioned"
    r"|(model|entity).{0,100}(not.found|not exist|deprecated|no longer|not available)",
    re.I,
)


@dataclass
class Target:
    """One model on one endpoint."""

    endpoint: Endpoint
    name: str
    setting: str
    quirks: Quirks
    successor: str | None = None
    """Tried when the endpoint says that the model is gone. Only a default model has one."""
    notice: str | None = None


class BadReplyError(Exception):
    """The status was 200, but the body is an error, is incomplete or is not a chat reply."""


def call_failures() -> tuple[type[Exception], ...]:
    import httpx2
    from openai import APIError

    return (APIError, httpx2.HTTPError, BadReplyError, TimeoutError)


class Attempts:
    def __init__(self, target: Target, request: Request) -> None:
        self._target = target
        self._request = request
        self._model = target.name
        self._features: list[str] = []
        self._limit = request.max_tokens
        self._suspected: set[str] = set()
        self._retries = 0
        self._waited = 0.0

    def body(self) -> dict[str, Any]:
        quirks = self._target.quirks
        refused = quirks.refused | self._suspected
        self._features = self._request.features(refused)
        self._limit = min(self._limit, quirks.token_ceiling or self._limit)
        return self._request.body(self._model, refused, self._limit)

    def accepted(self) -> None:
        """The last body was taken, so the guesses that shaped it were right."""
        target = self._target
        target.quirks.refused |= self._suspected
        if self._model == target.successor:
            target.notice = (
                f"{target.name} is retired or not offered here, so {self._model} is used. "
                f"Set {target.setting} to choose a model."
            )
            target.name, target.successor = self._model, None

    def pause_after(self, error: Exception) -> float:
        """Seconds to wait before sending `body()` again. Raises when that would not help."""
        from openai import APIStatusError

        if not isinstance(error, APIStatusError):
            return self._after_no_status(error)
        status, complaint = error.status_code, _complaint(error.body)
        endpoint, setting = self._target.endpoint, self._target.setting
        said = f"HTTP {status}: {endpoint.quote_safely(complaint)}".rstrip(":. ")
        code = f"{complaint} {error.code or ''} {error.type or ''}"

        if status == 402 or _NO_CREDIT.search(code):
            raise ModelSetupError(
                f"No credit is left ({said}). Add some, or change {endpoint.key_setting}."
            ) from None
        if status in (401, 403) or _BAD_KEY.search(code):
            raise key_refused(endpoint, said) from None
        if status != 429 and (status == 413 or _TOO_LONG.search(code)):
            raise _too_long(said) from None
        if status in (400, 422, 500, 501) and self._learn(f"{error.param or ''} {complaint}"):
            return 0
        if status in (404, 410) or (status in (400, 422) and _NO_MODEL.search(code)):
            return self._after_no_model(said)
        if status in (408, 409, 429) or status >= 500:
            advice = f"Try again later, or change {setting}."
            failure = ModelError(f"The model {self._model} is busy or failing ({said}). {advice}")
            return self._back_off(failure, _retry_after(error.response.headers))
        if status in (400, 422) and (formats := {"json_schema", "json_object"} & {*self._features}):
            self._suspected |= formats  # The likeliest cause of a refusal that names nothing.
            return 0
        if status < 400 or status == 405:
            raise not_an_api(endpoint, said) from None
        raise ModelError(
            f"The model {self._model} refused the request ({said}). Check {setting}."
        ) from None

    def _learn(self, complaint: str) -> bool:
        feature = refused_feature(complaint, self._features)
        if feature is None:
            return False
        quirks = self._target.quirks
        if feature.endswith("_tokens") and (ceiling := stated_ceiling(complaint, self._limit)):
            quirks.token_ceiling = ceiling
        else:
            quirks.refused.add(feature)
        return True

    def _after_no_model(self, said: str) -> float:
        target = self._target
        if (successor := target.successor or target.name) != self._model:
            self._model = successor
            return 0
        endpoint = target.endpoint
        # OCI also answers 404 to a key that is not authorised.
        also = f", and what {endpoint.key_setting} may use" if endpoint.is_oci else ""
        raise ModelSetupError(
            f"{endpoint.address} does not offer the model {target.name} ({said}). "
            f"Check {target.setting} and {endpoint.url_setting}{also}."
        ) from None

    def _after_no_status(self, error: Exception) -> float:
        import httpx2

        endpoint = self._target.endpoint
        cause = error.__cause__ or error
        said = describe(endpoint, error)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            if self._retries or isinstance(cause, httpx2.ConnectTimeout):
                raise unreachable(endpoint, said) from None
            return self._back_off(unreachable(endpoint, said))
        if isinstance(error, TimeoutError) or isinstance(cause, httpx2.TimeoutException):
            raise ModelError(
                f"The model {self._model} did not reply within {endpoint.timeout:g} s. "
                "Raise SLEUTH_LLM_TIMEOUT, or use a faster model."
            ) from None
        if _TOO_LONG.search(str(error)):
            raise _too_long(said) from None
        return self._back_off(
            ModelError(
                f"The model at {endpoint.address} gave no usable reply ({said}). "
                f"Try again, or check {endpoint.url_setting}."
            )
        )

    def _back_off(self, failure: ModelError, asked: float | None = None) -> float:
        if self._retries >= len(BACKOFF_SECONDS):
            raise failure from None
        # The jitter keeps runs that were throttled together from returning together.
        jitter = BACKOFF_SECONDS[self._retries] * random.random() / 4
        seconds = BACKOFF_SECONDS[self._retries] if asked is None else asked
        self._retries += 1
        self._waited += seconds
        if self._waited > MAX_WAIT_SECONDS:
            raise ModelError(f"{failure} It asks for a wait of {seconds:.0f} s.") from None
        return seconds + jitter


def describe(endpoint: Endpoint, error: Exception) -> str:
    cause = error.__cause__ or error
    return endpoint.quote_safely(str(cause) or str(error) or "timed out").rstrip(".")


def unreachable(endpoint: Endpoint, said: str) -> ModelSetupError:
    return ModelSetupError(
        f"Cannot reach the model at {endpoint.address} ({said}). "
        f"Check {endpoint.url_setting}, and that the server is up."
    )


def key_refused(endpoint: Endpoint, said: str) -> ModelSetupError:
    fix = "Check" if endpoint.key else "Set"
    return ModelSetupError(
        f"{endpoint.address} refused access ({said}). {fix} {endpoint.key_setting}."
    )


def not_an_api(endpoint: Endpoint, said: str) -> ModelSetupError:
    return ModelSetupError(
        f"{endpoint.address} is not a chat API ({said}). "
        f"Check {endpoint.url_setting}; it usually ends in /v1."
    )


def _too_long(said: str) -> ContextTooLongError:
    return ContextTooLongError(
        f"The prompt is too long for the model ({said}). Lower SLEUTH_CONTEXT_TOKENS."
    )


def _complaint(body: object) -> str:
    if isinstance(body, dict):
        body = next((body[key] for key in ("message", "detail", "error") if key in body), body)
    return str(body or "")[:4000]


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = parsedate_tz(value)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
