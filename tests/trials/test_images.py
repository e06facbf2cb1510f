"""The search, the resolver and the transport are all injected, so nothing here can open a connection."""

import struct

import httpx2
import pytest
from ddgs.exceptions import DDGSException

from agent_audit.errors import AuditError
from agent_audit.records.call import Image
from agent_audit.trials.images import (
    MAX_IMAGE_BYTES,
    MAX_REDIRECTS,
    ImageError,
    download_image,
    find_image,
    read_image,
    suffix_for,
)
from agent_trials import PNG

pytestmark = pytest.mark.anyio
URL = "https://pictures.example/a.png"
PUBLIC = "93.184.215.14"
HOSTS = {"pictures.example": [PUBLIC], "cdn.example": [PUBLIC], "mixed.example": [PUBLIC, "10.0.0.1"]}


async def download(url, respond, requests):
    async def resolve(host):
        if host not in HOSTS:
            raise OSError("no such name")
        return HOSTS[host]

    def handle(request):
        requests.append(request)
        return respond(request)

    return await download_image(url, resolve=resolve, transport=httpx2.MockTransport(handle))


def redirect(location):
    return httpx2.Response(302, headers={"location": location})


async def test_each_hop_connects_to_the_checked_address_under_the_hosts_name():
    def respond(request):
        if request.url.path == "/b":
            return httpx2.Response(200, content=PNG, headers={"content-type": "text/html"})
        return redirect("//cdn.example/c" if request.url.path == "/a.png" else "b")

    requests = []
    assert await download(URL, respond, requests) == Image("image/png", PNG)
    assert [(r.url.host, r.headers["host"], r.extensions["sni_hostname"]) for r in requests] == [
        (PUBLIC, host, host) for host in ("pictures.example", "cdn.example", "cdn.example")
    ]


@pytest.mark.parametrize(
    "url",
    [
        "http://pictures.example/a.png",
        "ftp://pictures.example/a.png",
        "https://ann:secret@pictures.example/",
        "https://pictures.example:8443/",
        "https://mixed.example/",
        *(
            f"https://{host}/"
            for host in ("127.0.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1")
        ),
        *(
            f"https://[{host}]/"
            for host in ("::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fd00::1")
        ),
    ],
)
async def test_only_public_https_is_fetched_even_by_redirect(url):
    requests = []
    for start in (url, URL):
        with pytest.raises(ImageError, match=r"only HTTPS|not a public host"):
            await download(start, lambda _: redirect(url), requests)
    assert [request.headers["host"] for request in requests] == ["pictures.example"]


async def endless():
    while True:
        yield PNG * 10_000


@pytest.mark.parametrize(
    ("respond", "cause", "count"),
    [
        (lambda _: httpx2.Response(200, content=endless()), "larger than", 1),
        (
            lambda _: httpx2.Response(200, text="<svg/>", headers={"content-type": "image/png"}),
            "not a PNG",
            1,
        ),
        (
            lambda _: httpx2.Response(200, content=endless(), headers={"content-encoding": "gzip"}),
            "compressed",
            1,
        ),
        (lambda _: httpx2.Response(404), "HTTP 404", 1),
        (lambda _: redirect(URL), "too many times", MAX_REDIRECTS + 1),
    ],
)
async def test_an_unusable_download_says_why(respond, cause, count):
    requests = []
    with pytest.raises(ImageError, match=cause):
        await download(URL, respond, requests)
    assert len(requests) == count


@pytest.mark.parametrize(
    ("url", "cause"), [("https://unknown.example/", "no network"), ("https://a:b:c/", "not a valid address")]
)
async def test_an_unreachable_address_names_the_way_out(url, cause):
    with pytest.raises(ImageError, match=f"{cause}.*--image FILE"):
        await download(url, None, [])


async def fetch(url):
    if "good" not in url:
        raise ImageError(f"{url}: the server answered HTTP 404.")
    return Image("image/png", PNG)


async def test_ddgs_is_asked_for_safe_results_and_a_bad_hit_is_skipped(monkeypatch):
    calls = []

    def images(self, query, **options):
        calls.append((query, options))
        return [
            {"image": "https://a.example/bad"},
            {"title": "no address"},
            {"image": "https://a.example/good"},
        ]

    monkeypatch.setattr("ddgs.ddgs.DDGS.images", images)
    assert await find_image("login page", fetch=fetch) == ("https://a.example/good", Image("image/png", PNG))
    assert calls == [("login page", {"safesearch": "on", "max_results": 8, "backend": "duckduckgo"})]


@pytest.fixture
def waits(monkeypatch):
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr("anyio.sleep", sleep)
    return asked


async def test_a_search_that_is_turned_down_is_made_again(waits):
    def search(query):
        if len(waits) < 2:
            raise ImageError("403 Ratelimit")
        return ["https://a.example/good"]

    assert (await find_image("login page", search=search, fetch=fetch))[0] == "https://a.example/good"


async def test_a_failed_search_names_the_way_out(monkeypatch, waits):
    def images(self, query, **options):
        raise DDGSException("No results found.")

    monkeypatch.setattr("ddgs.ddgs.DDGS.images", images)
    with pytest.raises(ImageError, match=r"no network.*--image FILE"):
        await find_image("login page", fetch=fetch)
    with pytest.raises(ImageError, match=r"None of the 2 images.*HTTP 404.*--image FILE"):
        await find_image(
            "login page", search=lambda _: ["https://a.example/1", "https://a.example/2"], fetch=fetch
        )


@pytest.mark.parametrize(
    ("data", "suffix"),
    [(PNG, ".png"), (b"\xff\xd8\xff\xe0", ".jpg"), (b"GIF89a", ".gif"), (b"RIFF1234WEBPVP8 ", ".webp")],
)
def test_a_files_type_comes_from_its_content(tmp_path, data, suffix):
    (tmp_path / "shot.bmp").write_bytes(data)
    assert suffix_for(read_image(tmp_path / "shot.bmp")) == suffix


@pytest.mark.parametrize(
    ("size", "cause"), [(None, "no such file"), (9, "not a PNG"), (MAX_IMAGE_BYTES + 1, "larger")]
)
def test_an_unusable_file_is_named(tmp_path, size, cause):
    if size:
        (tmp_path / "shot.png").write_bytes(bytes(size))
    with pytest.raises(AuditError, match=rf"shot\.png: .*{cause}"):
        read_image(tmp_path / "shot.png")


@pytest.mark.parametrize("size", [(100, 8001), (8001, 100)])
def test_an_image_with_too_long_a_side_is_refused(tmp_path, size):
    path = tmp_path / "shot.png"
    path.write_bytes(PNG[:16] + struct.pack(">II", 8000, 8000) + PNG[24:])
    assert read_image(path).media_type == "image/png"
    path.write_bytes(PNG[:16] + struct.pack(">II", *size) + PNG[24:])
    with pytest.raises(AuditError, match=r"shot\.png: .*8,001"):
        read_image(path)
