"""The review page and its files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from app.api.access import PUBLIC_FOLDER

router = APIRouter(include_in_schema=False)

_WEB = Path(__file__).parents[1] / "web"
# Not the system's table, where `.js` can be anything: browsers run a module only by its type.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}
_STATIC = {path.name: path for path in (_WEB / "static").iterdir() if path.suffix in _MEDIA_TYPES}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # an upgrade must not leave old modules beside new ones
}


@router.get("/")
async def page() -> FileResponse:
    return FileResponse(_WEB / "index.html", headers=_HEADERS, media_type="text/html")


@router.get(PUBLIC_FOLDER + "{name}")
async def static(name: str) -> FileResponse:
    if not (path := _STATIC.get(name)):
        raise HTTPException(404)
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
