"""The SSRF guard's rules. These tests open no connection and send no DNS query."""

import socket
from ipaddress import ip_address

import pytest

from hub.net.ssrf import BlockedAddressError, check_address, check_url, resolve_allowed_addresses

PUBLIC_ADDRESS = "11.22.33.44"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1"),
        *("224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1", "ff0e::1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"),
    ],
)
def test_address_that_is_not_public_is_refused(address):
    with pytest.raises(BlockedAddressError, match="AIHUB_ALLOW_NETWORKS"):
        check_address(ip_address(address), tls=True)


@pytest.mark.parametrize(
    "address", [PUBLIC_ADDRESS, f"::ffff:{PUBLIC_ADDRESS}", f"64:ff9b::{PUBLIC_ADDRESS}", "2a00::1"]
)
def test_public_address_needs_tls(address):
    check_address(ip_address(address), tls=True)
    with pytest.raises(BlockedAddressError, match="https"):
        check_address(ip_address(address), tls=False)


def test_operator_allows_only_the_ranges_named(set_env):
    set_env(AIHUB_ALLOW_NETWORKS="10.1.0.0/16, fd00::/8")
    for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1"):
        check_address(ip_address(address), tls=False)
    with pytest.raises(BlockedAddressError):
        check_address(ip_address("10.2.0.1"), tls=True)


@pytest.mark.parametrize(
    "url", ["https://LOCALHOST/v1", "wss://[::1]:8/", "https://10.0.0.1", f"http://{PUBLIC_ADDRESS}"]
)
def test_url_is_refused_early(url):
    with pytest.raises(BlockedAddressError):
        check_url(url)


@pytest.mark.parametrize("url", ["https://vendor.example/v1", f"wss://{PUBLIC_ADDRESS}"])
def test_url_passes_until_it_is_resolved(url):
    assert check_url(url) is None


def test_a_name_without_tls_can_pass_only_if_the_operator_allows_a_range(set_env):
    with pytest.raises(BlockedAddressError, match="https"):
        check_url("http://vendor.example")
    set_env(AIHUB_ALLOW_NETWORKS="10.0.0.0/8")
    assert check_url("http://vendor.example") is None


def test_name_keeps_only_its_allowed_addresses(monkeypatch):
    address_infos = [
        (socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 443))
        for address in ("10.0.0.1", PUBLIC_ADDRESS)
    ]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: address_infos)
    assert resolve_allowed_addresses("vendor.example", 443, tls=True) == [PUBLIC_ADDRESS]
    with pytest.raises(BlockedAddressError):
        resolve_allowed_addresses("vendor.example", 80, tls=False)
