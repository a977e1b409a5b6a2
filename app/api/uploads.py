"""Streams a request's body into files that have no name."""

import tempfile
from typing import IO, ClassVar, Self

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from app.errors import InvalidRequest, Overloaded, TooLarge, Unreadable
from app.imaging.files import File
from app.settings import Settings

_MEMORY_BYTES = 2**20
_LARGEST_UPLOADS_ON_DISK = 4
_QUERY_PARAMETERS = (b"model", b"explain", b"viewer", b"replaces")
_HOW_TO_SEND = "Send multipart/form-data with one or more `file` parts, or one file as the body."


class Upload:
    """All of a request's files, end to end: in memory if small, else in one unlinked file."""

    _bytes_on_disk: ClassVar[int] = 0

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chunks: list[bytes | memoryview] = []
        self._size = 0
        self._starts: list[int] = []
        self._disk: IO[bytes] | None = None
        self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Upload._bytes_on_disk -= self._written
        if self._disk:
            self._disk.close()

    @property
    def large(self) -> bool:
        return self._disk is not None

    async def receive(self, request: Request) -> list[File]:
        media_type, options = parse_options_header(request.headers.get("content-type"))
        if media_type.lower() == b"multipart/form-data":
            await _Form(self).receive(request, options.get(b"boundary"))
        else:
            self.begin_file()
            async for chunk in request.stream():
                self.write(chunk)
        # An empty body is an empty file only where the caller says that it is sending one.
        announced = media_type not in (b"", b"application/x-www-form-urlencoded")
        if not self._starts or not (self._size or announced):
            raise InvalidRequest(f"The request holds no file. {_HOW_TO_SEND}")
        return self._files()

    def begin_file(self) -> None:
        if len(self._starts) == self._settings.max_files:
            raise TooLarge(
                f"The request has over {self._settings.max_files:,} files. "
                "Leave out series that are not needed, or raise BRAINSLICE_MAX_FILES."
            )
        self._starts.append(self._size)

    def write(self, chunk: bytes | memoryview) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size > _MEMORY_BYTES or len(self._chunks) > 1024:
            self._spill()

    def _spill(self) -> None:
        more = self._size - self._written
        if (
            Upload._bytes_on_disk + more
            > _LARGEST_UPLOADS_ON_DISK * self._settings.max_upload_bytes
        ):
            raise Overloaded("Too many large exams are arriving at once. Try again shortly.")
        Upload._bytes_on_disk += more
        self._written += more
        try:
            self._disk = self._disk or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            for chunk in self._chunks:
                while chunk:
                    chunk = chunk[self._disk.write(chunk) :]
        except OSError:
            raise Overloaded(
                "The service has no room for this upload. Try again shortly; if this lasts, "
                "free space in its temporary folder."
            ) from None
        self._chunks.clear()

    def _files(self) -> list[File]:
        spans = zip(self._starts, [*self._starts[1:], self._size], strict=True)
        if self._disk:
            return [File.within(self._disk.fileno(), start, end - start) for start, end in spans]
        body = b"".join(self._chunks)
        self._chunks.clear()
        return [File.from_bytes(body[start:end]) for start, end in spans]


class _Form:
    """Passes the `file` parts of a multipart body to an upload. It never keeps a file's name."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._header = self._value = self._disposition = b""
        self._in_file = self._ended = False
        self._other_parts = 0

    async def receive(self, request: Request, boundary: bytes | None) -> None:
        if not boundary:
            raise InvalidRequest("Content-Type has no `boundary`. Let the HTTP client set it.")
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": self._on_header_field,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": self._on_part_data,
                    "on_end": self._on_end,
                },
            )
            async for chunk in request.stream():
                parser.write(chunk)
        except FormParserError:
            raise InvalidRequest(f"The multipart body is malformed. {_HOW_TO_SEND}") from None
        if self._in_file and not self._ended:
            raise Unreadable("The multipart body is cut short. Send it again.")
        if not self._ended:
            raise InvalidRequest(f"The multipart body is empty or cut short. {_HOW_TO_SEND}")

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header = self._value = b""

    def _on_headers_finished(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._disposition = b""
        self._in_file = options.get(b"name") == b"file"
        if self._in_file:
            return self._upload.begin_file()
        # Passing over either of these would answer another question than the one asked.
        if options.get(b"name") in _QUERY_PARAMETERS:
            raise InvalidRequest("Parameters such as `model` go in the query, not the form.")
        self._other_parts += 1
        if b"filename" in options or self._other_parts > 100:
            raise InvalidRequest(f"A part is not named `file`. {_HOW_TO_SEND}")
        return None

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            # A view saves a copy, but keeps its whole chunk alive.
            mostly_file = 2 * (end - start) > len(data)
            self._upload.write(memoryview(data)[start:end] if mostly_file else data[start:end])

    def _on_end(self) -> None:
        self._ended = True
