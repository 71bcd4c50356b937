"""The little of iPXE that a host needs: fetch the script, and fetch what it chains to."""

import logging
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.request import Request

from agent.uplink import FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, NETWORK_ERRORS
from simulators.site import Site
from simulators.uptime import Uptime

logger = logging.getLogger(__name__)


class StaysInFirmware(Exception):
    """The host stays on, and tries no other boot device."""


@dataclass(frozen=True)
class NetworkImage:
    content: bytes = field(repr=False)
    url: str
    token: str = field(repr=False)


def network_boot(site: Site, mac: str, uptime: Uptime) -> NetworkImage | None:
    """None means go on to the next boot device. Outages are waited out."""
    pause = FIRST_RETRY_SECONDS
    while True:
        try:
            return _follow_script(site, mac)
        except NETWORK_ERRORS as error:
            logger.debug("The network boot of %s will be retried: %s", mac, error)
        except (KeyError, ValueError):
            logger.warning("The boot script of %s has a chain line that cannot be followed.", mac)
            return None
        uptime.pause(pause)
        pause = min(2 * pause, LONGEST_RETRY_SECONDS)


def _follow_script(site: Site, mac: str) -> NetworkImage | None:
    try:
        script = _fetch(site, f"{site.control_url}/boot/{mac}.ipxe").decode()
    except HTTPError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return None
        raise
    for line in script.splitlines():
        match line.split():
            # As in the lab: UEFI goes on only after a failure, and Debian's iPXE cannot power off.
            case ["exit"] | ["exit", "0"] | ["goto", _]:
                raise StaysInFirmware
            case ["exit", _]:
                break
            case ["chain", "--replace", *_]:
                raise ConnectionError("The script says to ask again.")
            case ["chain", image_url, *arguments]:
                options = dict(word.split("=", 1) for word in arguments if "=" in word)
                url, token = options["gpufleet.url"], options["gpufleet.token"]
                return NetworkImage(_fetch(site, image_url), url, token)
    return None


def _fetch(site: Site, url: str) -> bytes:
    with site.send(Request(url)) as response:
        return response.read()
