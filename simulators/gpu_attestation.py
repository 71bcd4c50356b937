"""A GPU's root of trust, whose reports and certificates are laid out as an H100's are.

A report is an SPDM 1.1 GET_MEASUREMENTS request and its signed response. This shares no code with
the verifier, so that a mistake in one shows up against the other.
"""

import hashlib
import hmac
import secrets
import struct
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.hashes import SHA384
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from agent.hardware import GpuReport
from simulators.gpu_firmware import CHIP, GpuFirmware
from simulators.maker_keys import Authority, derive_key, key_usage, simulated_name

GET_ALL_MEASUREMENTS_SIGNED = b"\x11\xe0\x01\xff"
MEASUREMENTS = b"\x11\x60\x00\x00"
CERTIFICATE_SLOT = b"\x00"
DMTF_SPECIFICATION = 1
MUTABLE_FIRMWARE_DIGEST = 1
OPAQUE_DRIVER_VERSION = 3
OPAQUE_VBIOS_VERSION = 6
OPAQUE_FIRMWARE_ID = 20

DICE_FIRMWARE_ID = x509.ObjectIdentifier("2.23.133.5.4.1")
_DER_VERSION_1 = bytes.fromhex("020101")
_DER_SHA384 = bytes.fromhex("0609608648016503040202")


def maker_root_pem() -> bytes:
    return _root().chain_pem


def certify_keys(seed: bytes, firmware: GpuFirmware) -> None:
    """What the factory and the boot ROM have done before anyone asks for a report."""
    _firmware_key(seed, _firmware_id(firmware))


def signed_report(seed: bytes, nonce: bytes, firmware: GpuFirmware) -> GpuReport:
    """The seed is the GPU: it gives the same identity under any firmware."""
    firmware_id = _firmware_id(firmware)
    key, chain_pem = _firmware_key(seed, firmware_id)
    request = GET_ALL_MEASUREMENTS_SIGNED + nonce + CERTIFICATE_SLOT
    exchange = request + _response(firmware.measurements, _opaque_data(firmware, firmware_id))
    r, s = decode_dss_signature(key.sign(exchange, ec.ECDSA(SHA384())))
    return GpuReport(
        architecture="HOPPER",
        driver_version=firmware.driver_version,
        vbios_version=firmware.vbios_version,
        nonce=nonce,
        signed=exchange + r.to_bytes(48) + s.to_bytes(48),
        chain_pem=chain_pem,
    )


@cache
def _firmware_id(firmware: GpuFirmware) -> bytes:
    return hashlib.sha384(b"".join(firmware.measurements)).digest()


def _response(measurements: list[bytes], opaque_data: bytes) -> bytes:
    record = b"".join(
        bytes([number, DMTF_SPECIFICATION])
        + _sized(bytes([MUTABLE_FIRMWARE_DIGEST]) + _sized(digest))
        for number, digest in enumerate(measurements, start=1)
    )
    sizes = bytes([len(measurements)]) + len(record).to_bytes(3, "little")
    return MEASUREMENTS + sizes + record + secrets.token_bytes(32) + _sized(opaque_data)


def _opaque_data(firmware: GpuFirmware, firmware_id: bytes) -> bytes:
    vbios = bytes.fromhex(firmware.vbios_version.replace(".", ""))
    fields = {
        OPAQUE_VBIOS_VERSION: struct.pack("<II", int.from_bytes(vbios[:4]), vbios[4]),
        OPAQUE_DRIVER_VERSION: firmware.driver_version.encode() + b"\0",
        OPAQUE_FIRMWARE_ID: firmware_id,
    }
    return b"".join(struct.pack("<H", kind) + _sized(value) for kind, value in fields.items())


@cache
def _firmware_key(seed: bytes, firmware_id: bytes) -> tuple[ec.EllipticCurvePrivateKey, bytes]:
    """The boot ROM holds the lasting key, and with it certifies a key for the firmware it loads."""
    serial = hmac.digest(seed, b"serial", "sha256")[:9].hex().upper()
    boot_rom = _provisioner().delegate(
        derive_key(seed, b"boot ROM"), simulated_name(f"{CHIP} A01 GSP BROM", serial)
    )
    key = derive_key(seed, firmware_id)
    leaf = boot_rom.certify(
        key.public_key(),
        simulated_name(f"{CHIP} A01 GSP FMC LF", hmac.digest(seed, firmware_id, "sha1").hex()),
        critical=[key_usage("digital_signature")],
        optional=[_dice_extension(boot_rom.key.public_key(), firmware_id)],
    )
    return key, leaf.public_bytes(Encoding.PEM) + boot_rom.chain_pem


def _dice_extension(device: ec.EllipticCurvePublicKey, firmware_id: bytes) -> x509.ExtensionType:
    device_id = device.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    digest = _der(0x30, _DER_SHA384 + _der(0x04, firmware_id))
    content = _der(0x30, _DER_VERSION_1 + device_id + digest)
    return x509.UnrecognizedExtension(DICE_FIRMWARE_ID, content)


@cache
def _root() -> Authority:
    return Authority.root("Simulated GPU Device Identity CA")


@cache
def _provisioner() -> Authority:
    authority = _root()
    for name in (f"Simulated {CHIP} Identity", f"Simulated {CHIP} Provisioner ICA 1"):
        key = derive_key(maker_root_pem(), name.encode())
        authority = authority.delegate(key, simulated_name(name))
    return authority


def _sized(data: bytes) -> bytes:
    return struct.pack("<H", len(data)) + data


def _der(tag: int, content: bytes) -> bytes:
    """For up to 255 bytes."""
    length = [len(content)] if len(content) < 0x80 else [0x81, len(content)]
    return bytes([tag, *length]) + content
