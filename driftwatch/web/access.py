"""Who may ask for what."""

import hmac
from functools import lru_cache, wraps
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from driftwatch.config.daemon import Config, is_loopback
from driftwatch.web.backend import BACKEND, Handler
from driftwatch.web.posts import Answer, refusal


def needs_token(handler: Handler) -> Handler:
    """For an endpoint that changes something, or that shows what may be personal."""

    @wraps(handler)
    async def guarded(request: web.Request) -> web.StreamResponse:
        refused = _refuse_web_page(request) or _refuse_stranger(request, request.app[BACKEND].config)
        return refused.response() if refused else await handler(request)

    return guarded


def refuse_foreign_host(request: web.Request, config: Config) -> Answer | None:
    """A site that points its own name at 127.0.0.1 could otherwise read the API through a browser."""
    if (
        request.method != "POST"
        and is_loopback(config.address[0])
        and not config.http.tls_cert
        and not _names_this_machine(request.headers.get("Host", "localhost"))
    ):
        return refusal(403, "on loopback, the Host header must be localhost or an IP address")
    return None


def _refuse_web_page(request: web.Request) -> Answer | None:
    # Browsers send Origin with every POST, and no page of ours posts.
    headers = request.headers
    if request.method == "POST" and ("Origin" in headers or headers.get("Sec-Fetch-Site", "none") != "none"):
        return refusal(403, "posts from a web page are refused")
    return None


def _refuse_stranger(request: web.Request, config: Config) -> Answer | None:
    what = "posting" if request.method == "POST" else request.path
    if config.http.token:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        expected = config.http.token.get_secret_value().encode()
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            token.strip().encode(errors="replace"), expected
        ):
            return refusal(401, f"{what} needs the header Authorization: Bearer TOKEN, with the right token")
    elif not config.may_post:
        return refusal(401, f"off loopback, {what} needs a token: set DRIFTWATCH_TOKEN or http.token")
    return None


@lru_cache(64)
def _names_this_machine(host_header: str) -> bool:
    try:
        host = urlsplit(f"//{host_header}").hostname or ""
        return host == "localhost" or host.endswith(".localhost") or bool(ip_address(host))
    except ValueError:
        return False
