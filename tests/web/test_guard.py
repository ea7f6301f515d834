"""Every name here resolves to the test's own server. Other addresses are only classified."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import IPv6Address, ip_address

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from sleuth.tools.base import ToolError
from sleuth.tools.web import guard
from sleuth.tools.web.errors import FetchError, PrivateAddressError
from sleuth.tools.web.guard import Guard, is_public, parse_url
from sleuth.tools.web.network import proxy_for
from tests.support.web import Reply, article, urls_of

pytestmark = pytest.mark.anyio

PRIVATE_NETWORKS = (
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
    "192.168.0.0/16", "224.0.0.0/4", "240.0.0.0/4",
)  # fmt: skip


def in_networks(*networks):
    return st.one_of(st.ip_addresses(network=network) for network in networks)


def wrapped(address):
    """The address, and the IPv6 forms that lead to it: mapped, NAT64 and 6to4."""
    number = int(address)
    forms = (0xFFFF << 32 | number, 0x64FF9B << 96 | number, 0x2002 << 112 | number << 80)
    return [address, *map(IPv6Address, forms)]


async def unknown(host, port):
    raise OSError("not found")


@given(in_networks(*PRIVATE_NETWORKS))
def test_private_ipv4_is_private_in_every_wrapping(address):
    assert not any(map(is_public, wrapped(address)))


@given(in_networks("::/96", "fc00::/7", "fe80::/10", "fec0::/10", "ff00::/8"))
def test_local_ipv6_is_private(address):
    assert not is_public(address)


@given(in_networks("8.0.0.0/8", "151.0.0.0/8"))
def test_public_addresses_are_public(address):
    assert all(map(is_public, [*wrapped(address), ip_address("2600::1")]))


@given(st.sampled_from(["", "http://", "https://a.test", "http://xn--", "http://a:"]), st.text())
def test_any_text_is_a_web_url_or_a_named_error(start, rest):
    try:
        url = parse_url(start + rest)
        Guard([rest], unknown).check_name(url)
    except FetchError:
        return
    assert url.scheme in ("http", "https")
    assert url.host


@pytest.mark.parametrize(
    ("entry", "url", "listed"),
    [
        ("wiki.test", "http://WIKI.test.:81/", True),
        ("wiki.test:80", "http://wiki.test/", True),
        ("wiki.test:80", "https://wiki.test/", False),
        ("wiki.test", "http://a.wiki.test/", False),
        ("https://wiki.test/docs", "https://wiki.test/", True),
        ("https://wiki.test/docs", "https://wiki.test:81/", False),
        ("::1", "http://[::1]:81/", True),
        ("[::1]:81", "http://[::1]:81/", True),
        ("bücher.test", "http://xn--bcher-kva.test/", True),
    ],
)
def test_what_an_entry_allows(entry, url, listed):
    assert Guard([entry], unknown).lists(httpx.URL(url)) == listed


async def test_one_private_address_among_public_ones_is_refused():
    async def mixed(host, port):
        return ["2600::1", "127.0.0.1"]

    with pytest.raises(PrivateAddressError):
        await Guard([], mixed).addresses("a.test", 80)


@pytest.mark.parametrize(
    "name", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "a.test"]
)
@pytest.mark.parametrize("route", ["direct", "/go", "/robots.txt"])
async def test_a_private_address_is_never_contacted(site, other, client, name, route):
    other.add("/a", "A", article("alpha"))
    url = f"http://{name}:{other.port}/a"
    if route != "direct":
        site.route(route, Reply.redirect(url))
        url = f"{site.url}/go"
    with pytest.raises(ToolError, match=f":{other.port} is a private .* SLEUTH_ALLOW_HOSTS"):
        await client.fetch(url)
    assert other.requests == []


async def test_a_name_that_turns_private_is_refused_at_the_next_connection(
    site, connect, monkeypatch
):
    # Both lead to the test's server; the first stands in for a public address.
    answers = ["127.0.0.1", "::ffff:127.0.0.1"]
    monkeypatch.setattr(guard, "is_public", lambda address: address.version == 4)

    async def rebinding(host, port):
        return [answers.pop(0)]

    site.route("/robots.txt", Reply(status=404, headers={"Connection": "close"}))
    site.add("/a", "A", article("alpha"))
    with pytest.raises(ToolError, match="private"):
        await connect(allow_hosts="", resolve=rebinding).fetch(f"http://a.test:{site.port}/a")
    assert [(one.path, one.headers["Host"]) for one in site.requests] == [
        ("/robots.txt", f"a.test:{site.port}")
    ]


async def test_the_system_resolver_gives_plain_addresses():
    assert await guard.resolve_by_system("127.0.0.1", 80) == ["127.0.0.1"]


async def test_an_unknown_name_is_a_named_error(site, connect):
    with pytest.raises(ToolError, match=r"a\.test was not found"):
        await connect(resolve=unknown).fetch(f"http://a.test:{site.port}/")


@pytest.fixture
def secure(serve, tmp_path):
    """A server with a self-signed certificate for a.test, which is in a.pem."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=a.test")
    day, today = timedelta(days=1), datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, today - day, today + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("a.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "a.pem").write_bytes(certificate.public_bytes(pem) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "a.pem")
    server = serve(tls=tls)
    server.add("/a", "A", article("alpha"))
    return server


async def test_a_self_signed_certificate_is_refused(secure, connect):
    with pytest.raises(ToolError, match=r"certificate .* not trusted \(self.signed"):
        await connect(allow_hosts="a.test").fetch(f"https://a.test:{secure.port}/a")
    assert secure.requests == []


async def test_a_trusted_certificate_must_match_the_name(secure, connect, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "a.pem")
    client = connect(allow_hosts="a.test,b.test")
    assert urls_of(await client.fetch(f"a.test:{secure.port}/a")) == [
        f"https://a.test:{secure.port}/a"
    ]
    with pytest.raises(ToolError, match="mismatch"):
        await client.fetch(f"https://b.test:{secure.port}/a")


async def test_proxy_settings_are_honoured(site, other, connect, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://ada:secret@{other.host}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    other.add("/far", "Far", article("far"))
    far = f"http://far.test:{site.port}/far"
    near = site.add("/near", "Near", article("near"))
    site.hits(far, near)
    assert urls_of(await connect(resolve=unknown).search()) == [far, near]
    assert other.requests[-1].target == far
    assert other.requests[-1].headers["Proxy-Authorization"].startswith("Basic ")
    assert (site.downloads, other.downloads) == (["/near"], ["/far"])


async def test_a_proxy_that_refuses_is_named_without_its_password(
    site, other, connect, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", f"http://ada:secret@{other.host}")
    with pytest.raises(ToolError, match="HTTPS_PROXY") as raised:
        await connect(resolve=unknown).fetch(f"https://far.test:{site.port}/")
    assert "secret" not in str(raised.value)
    assert other.requests[0].method == "CONNECT"


@pytest.mark.parametrize(
    ("name", "resolves"),
    [("a.test", True), ("intranet", False), ("db.internal", False), ("2130706433", False)],
)
async def test_a_proxy_is_no_way_around_the_guard(
    site, other, connect, monkeypatch, name, resolves
):
    monkeypatch.setenv("HTTP_PROXY", other.url)
    client = connect(allow_hosts="", **{} if resolves else {"resolve": unknown})
    with pytest.raises(ToolError, match="private"):
        await client.fetch(f"http://{name}:{site.port}/")
    assert other.requests == site.requests == []


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "http://a.test./", False),
        ("*", "http://a.test/", True),
        ("b.test, .a.test", "http://www.a.test/", True),
        ("a.test", "http://aa.test/", False),
        ("a.test:81", "http://a.test/", False),
        ("a.test:81", "http://a.test:81/", True),
        ("127.0.0.0/8", "http://127.0.0.1:81/", True),
        ("127.0.0.1:81", "http://127.0.0.1:81/", True),
        ("::1", "http://[::1]/", True),
    ],
)
def test_no_proxy_entries(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("ALL_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(httpx.URL(url)) == (None if direct else "http://proxy.test:3128")
