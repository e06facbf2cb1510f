"""Find, download and check the image that a case shows to the model."""

import io
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from agent_audit.errors import AuditError
from agent_audit.records.call import Image

if TYPE_CHECKING:
    import httpx2

# In base64 this is 5 MB, the most that Anthropic's API takes.
MAX_IMAGE_BYTES = 3_750_000
MAX_IMAGE_PIXELS_A_SIDE = 8000
MAX_REDIRECTS = 4
MAX_HITS = 8
_DOWNLOAD_TIMEOUT_S = 20
_SEARCH_WAITS_S = (1, 4)
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}
_REMEDY = "Give an image of your own with --image FILE."
_PUBLIC_IPV6 = ipaddress.ip_network("2000::/3")

Resolver = Callable[[str], Awaitable[Sequence[str]]]


class ImageError(Exception):
    """No usable image could be had. The message gives the cause."""


def suffix_for(image: Image) -> str:
    return _SUFFIXES[image.media_type]


def read_image(path: Path) -> Image:
    try:
        if not path.is_file():
            raise ImageError("there is no such file")
        with path.open("rb") as file:
            return _recognise(file.read(MAX_IMAGE_BYTES + 1))
    except (OSError, ImageError) as error:
        cause = getattr(error, "strerror", error)
        raise AuditError(
            f"{path}: {cause}. Give a PNG, JPEG, GIF or WebP file of up to 3.75 MB and 8,000 pixels a side."
        ) from error


async def _resolve(host: str) -> list[str]:
    return [entry[4][0] for entry in await anyio.getaddrinfo(host, 443, type=socket.SOCK_STREAM)]


async def download_image(
    url: str, *, resolve: Resolver = _resolve, transport: "httpx2.AsyncBaseTransport | None" = None
) -> Image:
    """Fetch an image from a public HTTPS address. Every redirect is held to the same rule."""
    import httpx2

    try:
        with anyio.fail_after(_DOWNLOAD_TIMEOUT_S):
            place = httpx2.URL(url)
            for _ in range(MAX_REDIRECTS + 1):
                found = await _get(place, await _choose_address(place, resolve), transport)
                if isinstance(found, Image):
                    return found
                place = place.join(found)
        raise ImageError("it redirects too many times")
    except ImageError as error:
        cause = str(error)
    except (httpx2.InvalidURL, ValueError):
        cause = "it is not a valid address"
    except (httpx2.HTTPError, OSError) as error:
        cause = f"it could not be reached ({type(error).__name__}). There may be no network"
    raise ImageError(f"{url[:200]}: {cause}. {_REMEDY}")


def _search(query: str) -> list[str]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        # Of the image back ends, only this one honours safesearch.
        hits = DDGS(timeout=10).images(query, safesearch="on", max_results=MAX_HITS, backend="duckduckgo")
    except DDGSException as error:
        raise ImageError(str(error)) from error
    return [hit["image"] for hit in hits if isinstance(hit.get("image"), str)]


async def find_image(
    query: str,
    *,
    search: Callable[[str], Sequence[str]] = _search,
    fetch: Callable[[str], Awaitable[Image]] = download_image,
) -> tuple[str, Image]:
    """The first hit that can be used, and its address. `search` blocks, so it is run in a thread."""
    try:
        urls = (await _search_patiently(search, query))[:MAX_HITS]
        if not urls:
            raise ImageError("no results")
    except (ImageError, OSError) as error:
        # ddgs reports a missing network, a rate limit and an empty result in the same way.
        raise ImageError(
            f'The image search for "{query}" gave nothing ({str(error)[:200]}). '
            f"There may be no network, or the search may be rate-limited. {_REMEDY}"
        ) from error
    causes = []
    for url in urls:
        try:
            return url, await fetch(url)
        except ImageError as error:
            causes.append(str(error).removesuffix(_REMEDY).strip())
    raise ImageError(
        f'None of the {len(urls)} images found for "{query}" could be used. {causes[0]} {_REMEDY}'
    )


async def _search_patiently(search: Callable[[str], Sequence[str]], query: str) -> Sequence[str]:
    """DuckDuckGo often turns a search down, and takes the same one a few seconds later."""
    attempt = partial(anyio.to_thread.run_sync, search, query, abandon_on_cancel=True)
    for wait_s in _SEARCH_WAITS_S:
        with suppress(ImageError):
            return await attempt()
        await anyio.sleep(wait_s)
    return await attempt()


async def _choose_address(url: "httpx2.URL", resolve: Resolver) -> str:
    if url.scheme != "https" or not url.host or url.userinfo or url.port not in (None, 443):
        raise ImageError("only HTTPS addresses on the usual port, without credentials, are fetched")
    try:
        addresses = [ipaddress.ip_address(url.host)]
    except ValueError:
        addresses = [ipaddress.ip_address(found) for found in await resolve(url.raw_host.decode())]
    if not addresses or not all(map(_is_public, addresses)):
        raise ImageError(f"{url.host} is not a public host")
    return str(min(addresses, key=lambda address: address.version))


def _is_public(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    # Several IPv6 forms carry an IPv4 address inside, which may be a private one.
    if address.version == 6 and (address not in _PUBLIC_IPV6 or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast


async def _get(url: "httpx2.URL", address: str, transport: "httpx2.AsyncBaseTransport | None") -> Image | str:
    """The image, or where it has moved. It connects to the checked `address`, as DNS could change its answer."""
    import httpx2

    headers = {"host": url.netloc.decode(), "accept": ", ".join(_SUFFIXES), "accept-encoding": "identity"}
    naming = {"sni_hostname": url.raw_host.decode()}
    async with (
        httpx2.AsyncClient(transport=transport, trust_env=False, timeout=10) as client,
        client.stream("GET", url.copy_with(host=address), headers=headers, extensions=naming) as response,
    ):
        if response.has_redirect_location:
            return response.headers["location"]
        if response.status_code != 200:
            raise ImageError(f"the server answered HTTP {response.status_code}")
        if response.headers.get("content-encoding", "identity") != "identity":
            raise ImageError("it came compressed, so its size is unknown")
        data = bytearray()
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > MAX_IMAGE_BYTES:
                break
        return _recognise(bytes(data))


def _recognise(data: bytes) -> Image:
    """The type is read from the content, because a file name or an HTTP header may be wrong."""
    import filetype  # type: ignore[import-untyped]
    import imagesize  # type: ignore[import-untyped]

    if len(data) > MAX_IMAGE_BYTES:
        raise ImageError(f"it is larger than {MAX_IMAGE_BYTES:,} bytes")
    kind = filetype.match(data, [filetype.get_type(mime=media_type) for media_type in _SUFFIXES])
    if kind is None:
        raise ImageError("it is not a PNG, JPEG, GIF or WebP image")
    try:
        width, height = imagesize.get(io.BytesIO(data))
    except ValueError as error:
        raise ImageError("it is damaged") from error
    if max(width, height) > MAX_IMAGE_PIXELS_A_SIDE:
        raise ImageError(f"it is {width:,} by {height:,} pixels, and models refuse so long a side")
    return Image(kind.mime, data)
