"""The host's own way into its BMC, by which a tenant could give themselves an account there."""

import re
from collections.abc import Iterator
from enum import StrEnum

from apps.nodes.redfish.chassis import systems_in
from apps.nodes.redfish.connection import NOT_THERE, Connection
from apps.nodes.redfish.crawl import Crawl
from apps.nodes.redfish.errors import BmcError, BmcUnavailable
from apps.nodes.redfish.resource import Resource

LINK_LOCAL = ("169.254.", "fe80:")
NOT_WRITABLE = re.compile(
    r"not ?(be )?(writ|support|allow|modif)|read.?only|unsupported|PropertyUnknown|NoOperation"
    r"|licen[cs]e|lockdown|privilege",
    re.IGNORECASE,
)


class HostAccess(StrEnum):
    OFF = "off"
    ABSENT = "absent"
    REFUSED = "refused"


def switch_off(connection: Connection, system: Resource) -> HostAccess:
    paths = dict.fromkeys(_host_interfaces(Crawl(connection), system))
    interfaces = [each for each in map(connection.find, paths) if _serves(each, system)]
    if not interfaces:
        return HostAccess.ABSENT
    outcomes = [_is_off(each) or _disable(connection, each) for each in interfaces]
    return HostAccess.OFF if all(outcomes) else HostAccess.REFUSED


def _host_interfaces(crawl: Crawl, system: Resource) -> Iterator[str]:
    managers = list(crawl.follow(system["Links"], "ManagedBy"))
    for manager in managers or crawl.follow(crawl.root, "Managers"):
        yield from (each.path for each in crawl.references(manager.link("HostInterfaces")))


def _serves(interface: Resource, system: Resource) -> bool:
    """One BMC may manage several servers, and the others are not ours to change."""
    ours = not systems_in(interface) or system.key in systems_in(interface)
    return bool(interface) and not interface.absent and ours


def _is_off(interface: Resource) -> bool:
    enabled = interface.fields.get("InterfaceEnabled")
    return enabled is False or (enabled is None and interface["Status"].text("State") == "Disabled")


def _disable(connection: Connection, interface: Resource) -> bool:
    if _may_be_our_way_in(connection, interface):
        return False
    try:
        answer = connection.patch(interface, {"InterfaceEnabled": False})
    except BmcError as error:
        if error.status in {403, *NOT_THERE} or (
            error.status == 400 and NOT_WRITABLE.search(str(error))
        ):
            return False
        raise
    is_off = _is_off(connection.get(interface.path))
    if not is_off and answer.status == 202:
        raise BmcUnavailable(
            f"{connection.address.origin} is still switching off {interface.path}. "
            "Try again shortly."
        )
    return is_off


def _may_be_our_way_in(connection: Connection, interface: Resource) -> bool:
    host = connection.address.host.strip("[]").partition("%")[0]
    external = interface.fields.get("ExternallyAccessible")
    if external is True:
        return True
    # Dell links its management port here, though the host has a USB link of its own.
    if external is False and not host.startswith(LINK_LOCAL):
        return False
    port = connection.find(interface.link("ManagerEthernetInterface"))
    addresses = port.each("IPv4Addresses") + port.each("IPv6Addresses")
    names = [port.text("FQDN"), port.text("HostName"), *(a.text("Address") for a in addresses)]
    return host in map(str.lower, names)
