"""Errors and quotas, which OpenAI's two dialects share."""

from benchmarks.provider.exchange import Problem, Refusal
from benchmarks.provider.quota import Quota
from benchmarks.provider.wire import Json

_ERRORS: dict[Refusal, tuple[int, str, str | None, str]] = {
    "invalid": (400, "invalid_request_error", None, "Invalid request."),
    "overflow": (400, "invalid_request_error", "context_length_exceeded", "Over the model's maximum context length."),
    "filtered": (400, "invalid_request_error", "invalid_request_error", "Content Exists Risk"),  # DeepSeek
    "bad_key": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    "unknown_model": (404, "invalid_request_error", "model_not_found", "The model does not exist."),
    "no_credit": (429, "insufficient_quota", "credit_balance_exhausted", "Your credit balance is exhausted."),
    "rate_limit": (429, "requests", "rate_limit_exceeded", "Rate limit reached."),
    "no_capacity": (200, "too_many_requests", "no_capacity", "The system is experiencing high demand."),  # Azure
    "server": (500, "server_error", None, "The server had an error while processing your request."),
    "outage": (503, "service_unavailable_error", "server_is_overloaded", "The server is overloaded."),
}
_GEMINI_DAILY_QUOTA = {
    "error": {
        "code": 429,
        "message": "You exceeded your current quota.",
        "status": "RESOURCE_EXHAUSTED",
        "details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}, {"retryDelay": "0s"}],
    }
}


def error(problem: Problem) -> tuple[int, Json]:
    if problem.kind == "daily_quota":
        return 429, _GEMINI_DAILY_QUOTA
    status, kind, code, message = _ERRORS[problem.kind]
    message = f"{message} {problem.detail}".strip()
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


def limit_headers(quota: Quota) -> dict[str, str]:
    headers = {}
    for unit, bucket in quota.buckets.items():
        headers[f"x-ratelimit-limit-{unit}"] = str(bucket.per_minute)
        headers[f"x-ratelimit-remaining-{unit}"] = str(bucket.remaining)
        headers[f"x-ratelimit-reset-{unit}"] = _duration(bucket.full_in)
    return headers


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.3f}s"
