"""The one middleware: it checks the caller, the load and the size, and reports each request."""

import asyncio
import logging
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import metrics, problems
from app.api.access import Access, is_public
from app.api.calls import Call
from app.api.exams import ExamQueue
from app.errors import Overloaded, Refusal, TooLarge, UploadStalled
from app.settings import Settings

_SMALL_BODY_BYTES = 2**16
_PROGRESS_BYTES = 2**10  # less than this in one time-out is a stall, so a trickle holds no place
_OVERLOAD_LINE_EVERY_S = 0.1  # a line for each would slow a flooded service, and fill its disk
_SAFETY_HEADERS = [(b"x-content-type-options", b"nosniff")]
_PRIVATE_HEADERS = [*_SAFETY_HEADERS, (b"cache-control", b"no-store")]

logger = logging.getLogger(__name__)


class Door:
    def __init__(self, app: ASGIApp, settings: Settings, access: Access, queue: ExamQueue) -> None:
        self._app = app
        self._settings = settings
        self._access = access
        self._queue = queue
        self._next_overload_line = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        call = scope["brainslice.call"] = Call()
        status = None

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                extra = _SAFETY_HEADERS if is_public(scope["path"]) else _PRIVATE_HEADERS
                request_id = (b"x-request-id", call.id.encode())
                message["headers"] = [*message["headers"], *extra, request_id]
            await send(message)

        try:
            await self._let_in(scope, receive, stamped, call)
        except Refusal as error:
            await problems.respond(scope, error)(scope, receive, stamped)
        except Exception:
            logger.exception("unexpected error", extra={"request_id": call.id})
            if status is None:
                fault = problems.InternalError(
                    "The service failed. Report the X-Request-ID header to its operator."
                )
                await problems.respond(scope, fault)(scope, receive, stamped)
        self._report(scope, call, status, started)

    def _report(self, scope: Scope, call: Call, status: int | None, started: float) -> None:
        now = time.perf_counter()
        # The route's template, since the path and the query are the caller's text.
        route = getattr(scope.get("route"), "path", None)
        route = route or ("/v1/classify" if scope["path"] == "/v1/classify" else "other")
        metrics.count_request(route, status, call.refusal, now - started)
        if call.refusal == Overloaded.code:
            if now < self._next_overload_line:
                return
            self._next_overload_line = now + _OVERLOAD_LINE_EVERY_S
        if status != 200 or route not in ("/healthz", "/readyz", "/metrics"):
            fields = {
                "request_id": call.id,
                "method": scope["method"],
                "route": route,
                "status": status,
                "code": call.refusal,
                "key_name": call.key_name,
                "prediction_id": call.prediction_id,
                "ms": round(1000 * (now - started), 1),
            }
            logger.info("request", extra=fields)

    async def _let_in(self, scope: Scope, receive: Receive, send: Send, call: Call) -> None:
        headers = Headers(scope=scope)
        call.key_name = await self._access.check(scope, headers)
        is_exam = scope["path"] == "/v1/classify" and scope["method"] == "POST"
        limit = self._settings.max_upload_bytes if is_exam else _SMALL_BODY_BYTES
        if int(headers.get("content-length", 0)) > limit:
            raise _too_large(limit)
        limited = _limited(receive, limit, self._settings.stall_timeout_s)
        if is_exam:
            with self._queue.place():
                await self._app(scope, limited, send)
        else:
            await self._app(scope, limited, send)


def _limited(receive: Receive, limit: int, timeout_s: float) -> Receive:
    received = due = 0
    deadline = 0.0
    complete = False

    async def limited() -> Message:
        nonlocal received, due, deadline, complete
        if complete:
            return await receive()
        if received >= due:
            due = received + _PROGRESS_BYTES
            deadline = asyncio.get_running_loop().time() + timeout_s
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise UploadStalled(
                f"The body stopped arriving for {timeout_s:g} seconds. Send it again."
            ) from None
        if message["type"] == "http.disconnect":
            raise UploadStalled("The connection closed before the body ended. Send it again.")
        received += len(message["body"])
        if received > limit:
            raise _too_large(limit)
        complete = not message["more_body"]
        return message

    return limited


def _too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The body is over this route's limit of {limit:,} bytes. Send less; for an exam, "
        "leave out series that are not needed, or raise BRAINSLICE_MAX_UPLOAD_BYTES."
    )
