"""Keeps URLs that pages and tables supply away from private networks and local files."""

import ipaddress
import socket
from typing import Any

from yarl import URL

from .failures import RefusedError

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PrivateAddressError(OSError):
    pass


def web_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        raise RefusedError("it is not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise RefusedError("it is not an http or https URL")
    return url.with_user(None).with_fragment(None)


def is_public(host: str) -> bool:
    """Tells whether this is an IP address, in its standard spelling, on the open internet."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        inner = address.ipv4_mapped or address.sixtofour or translated
        if inner:
            return is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def public_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Makes a socket only if the very address to be dialled is public, so a name cannot change after a check."""
    family, kind, protocol, _, address = address_info
    if not is_public(address[0]):
        raise PrivateAddressError("private address")
    return socket.socket(family, kind, protocol)
