"""What a failed request means: try again, give up this trial, or stop the run."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from skilldesk_grading.core.errors import FatalError, TrialError
from skilldesk_grading.core.model import ModelChoice, key_variable
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.text import theirs
from skilldesk_grading.models.provider import Meter

LONGEST_WAIT_S = 60.0
_QUOTA = r"credit balance|billing|quota|usage limit|spend(ing)?.limit"
# Limits for the minute, whose messages mention a quota or the billing page all the same.
_RATE_LIMITS = r"rate_limit_exceeded|RESOURCE_EXHAUSTED|per.min"
_BUSY = r"overloaded|rate_limit|throttling|serviceUnavailable"
# Error codes that are about the account, its keys or its region, and not about one request.
_ACCOUNT = (
    r"^(account|claude_code|cmek|external_key|gcp_project|inference_geo|linked|organization"
    r"|parent_organization|region|storage|user_profile|workspace)_"
)
_NO_MODEL = r"model_not_found|not a valid model|model identifier is invalid|on-demand throughput"
_NO_TOOLS = r"not support tool|tool choice requires|requires --jinja"
_EFFORT = r"effort|thinking\.type|support\w* thinking|thinking.* not supported"


class Retryable(Exception):
    """A fault that another attempt may not meet."""

    def __init__(self, message: str, *, busy: bool = False, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.busy, self.wait_s = busy, wait_s


class Unreachable(Retryable):
    pass


class ServerError(Exception):
    """An error that the server sent, as a status or inside a stream."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str]) -> None:
        body = body[0] if isinstance(body, list) and body else body  # Vertex sends a list.
        error = body.get("error") or body if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {"message": error}
        details, code = fields.get("details"), fields.get("code")
        # A stream has status 200 already, so its error may carry the real one.
        self.status = code if status == 200 and isinstance(code, int) else status
        self.kind = str(fields.get("type") or self.status)
        self.code = str((isinstance(details, dict) and details.get("error_code")) or code or "")
        self.text = json.dumps(body, default=str)
        if self.rejects("API_KEY_INVALID"):  # Gemini says so with status 400.
            self.status = 401
        said = fields.get("message") or (self.text if body else "no reason given")
        self.message = str(said)[:300]
        after = headers.get("retry-after", "")
        self.wait_s = float(after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", after) else 0.0
        super().__init__(self.message)

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    def rejects(self, pattern: str = "") -> bool:
        """Whether it calls the request invalid, in words that match."""
        return self.status in (400, 422, 501) and self.mentions(pattern)


@contextmanager
def sdk_errors(sdk: ModuleType, base: type[Exception], client: Any, meter: Meter) -> Iterator[None]:
    """Turns an SDK's exceptions into ours. Both SDKs use the same names, except for their base."""
    try:
        yield
    except Retryable:
        raise
    except sdk.APIStatusError as error:
        raise ServerError(
            error.status_code, _redacted(error, client), error.response.headers
        ) from None
    except sdk.APIConnectionError:
        if meter.began:
            raise Retryable("the model's reply was cut or garbled") from None
        host = client.base_url.netloc.decode()  # With the port, and without a password.
        raise Unreachable(f"cannot reach {host}; check the network and --base-url") from None
    except sdk.APIError as error:
        raise ServerError(200, _redacted(error, client), {}) from None
    except Exception as error:
        if isinstance(error, base) or not meter.began:  # Such as a token that cannot be renewed.
            raise FatalError(f"the request could not be sent: {error}") from None
        # The SDKs let transport and JSON errors out of a damaged stream.
        raise Retryable(f"the model's reply was cut or garbled ({type(error).__name__})") from None


def _redacted(error: Any, client: Any) -> Any:
    """The error's body. Some servers quote the key they refused, and it would reach artifacts."""
    # A token that an SDK fetched is only in the headers, and OpenAI's SDK hides its key there.
    sent = (error.request.headers.get(name) for name in ("authorization", "x-amz-security-token"))
    keys = (key.removeprefix("Bearer ") for key in (getattr(client, "api_key", ""), *sent) if key)
    # A dummy key of a few letters is in many words.
    secrets = tuple(("key", key) for key in keys if len(key) >= 8)
    return redacted(json.loads(json.dumps(error.body, default=str)), secrets)


def classify(error: ServerError, model: ModelChoice) -> Exception:
    if fatal := _fatal(error, model):
        return fatal
    message = f"the model server answered {error.kind}: {theirs(error.message)}"
    if 400 <= error.status < 500 and error.status not in (408, 409, 429):
        return TrialError(message)
    busy = error.status in (429, 503, 529) or re.search(_BUSY, error.kind + error.code, re.I)
    return Retryable(message, busy=bool(busy), wait_s=error.wait_s)


def _fatal(error: ServerError, model: ModelChoice) -> FatalError | None:
    status, said, key = error.status, error.message, key_variable(model.provider, model.base_url)
    passing = 0 < error.wait_s <= LONGEST_WAIT_S or error.mentions(_RATE_LIMITS)
    if status == 402 or (status in (400, 429) and error.mentions(_QUOTA) and not passing):
        return FatalError(f"the account's quota is used up ({said}); raise it and run again")
    if 400 <= status < 500 and re.search(_ACCOUNT, error.code):
        return FatalError(f"the account cannot make requests ({error.code}: {said})")
    # OpenRouter answers 403 to a prompt that its moderation flags.
    if status == 401 or (status == 403 and not error.mentions("moderation|flagged")):
        return FatalError(f"the credentials were refused ({said}); check {key}", (key,))
    if 300 <= status < 400:
        message = "the model server redirects, and a key is sent nowhere else; check --base-url"
        return FatalError(message, ("base_url",))
    if status == 404 or error.rejects(_NO_MODEL):
        hint = ", which ends in /v1" if model.provider == "openai" else ""
        message = f"`{model.name}` was not found ({said}); check the model and --base-url{hint}"
        return FatalError(message, ("base_url",))
    if error.mentions(_NO_TOOLS):
        return FatalError(f"`{model.name}` cannot call tools on this server ({said})")
    if model.effort and error.rejects(_EFFORT):
        return FatalError(f"`{model.name}` does not take the effort `{model.effort}` ({said})")
    return None
