"""One GPU's report in NVIDIA's format: an SPDM GET_MEASUREMENTS request, and its signed answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from apps.attestation.evidence.errors import EvidenceError, Reason
from apps.attestation.evidence.reading import Fields, Reader, check_size, printable
from apps.attestation.evidence.roots import MakerCertificate, Root, key_fingerprint, root_of

MAX_REPORT_BYTES = 32 * 2**10
MAX_CHAIN_BYTES = 32 * 2**10
CHAIN_LENGTHS = range(3, 9)  # At least the firmware's, the chip's and the maker's.
GET_MEASUREMENTS, MEASUREMENTS = 0xE0, 0x60
NONCE_BYTES = 32
SCALAR_BYTES = 48  # P-384
DICE_FIRMWARE_ID = x509.ObjectIdentifier("2.23.133.5.4.1")

# With its first video decoder off, a GPU has no firmware of that engine to measure.
DECODER_OFF = b"\x55"
DECODER_MEASUREMENT = 35


class Opaque(IntEnum):
    """The fields that we read of NVIDIA's own part of the report."""

    DRIVER_VERSION = 3
    VBIOS_VERSION = 6
    DECODER_STATUS = 11
    FIRMWARE_ID = 20


@dataclass(frozen=True)
class GpuReport:
    data: bytes = field(repr=False)
    nonce: bytes
    measurements: tuple[bytes, ...] = field(repr=False)  # From 0, as RIMs count. SPDM starts at 1.
    opaque: Mapping[int, bytes] = field(repr=False)

    @classmethod
    def parse(cls, data: bytes, what: str = "The report") -> Self:
        check_size(data, MAX_REPORT_BYTES, what)
        reader = Reader(data, what, "little")
        if reader.take(4)[1] != GET_MEASUREMENTS:
            raise reader.malformed("does not start with an SPDM request for measurements")
        nonce = reader.take(NONCE_BYTES)
        reader.take(1)  # The certificate's slot.
        if reader.take(4)[1] != MEASUREMENTS:
            raise reader.malformed("holds no SPDM measurements")
        count = reader.integer(1)
        measurements = _read_measurements(Reader(reader.sized(3), what, "little"), count)
        reader.take(NONCE_BYTES)  # The GPU's own.
        opaque = _read_opaque(Reader(reader.sized(), what, "little"))
        reader.take(2 * SCALAR_BYTES)
        reader.finish()
        return cls(data, nonce, measurements, opaque)

    @property
    def driver_version(self) -> str:
        text = self.opaque[Opaque.DRIVER_VERSION].rstrip(b"\0").decode("ascii", "replace")
        return printable(text.strip(), limit=40)

    @property
    def vbios_version(self) -> str:
        version = self.opaque[Opaque.VBIOS_VERSION]
        return (version[:4][::-1] + version[4:5]).hex(".").upper()

    @property
    def meaningless_indexes(self) -> set[int]:
        is_off = self.opaque.get(Opaque.DECODER_STATUS) == DECODER_OFF
        return {DECODER_MEASUREMENT} if is_off else set()

    def is_signed_by(self, leaf: MakerCertificate) -> bool:
        if not isinstance(leaf.key, ec.EllipticCurvePublicKey):
            return False
        message, scalars = self.data[: -2 * SCALAR_BYTES], self.data[-2 * SCALAR_BYTES :]
        r, s = int.from_bytes(scalars[:SCALAR_BYTES]), int.from_bytes(scalars[SCALAR_BYTES:])
        try:
            leaf.key.verify(encode_dss_signature(r, s), message, ec.ECDSA(hashes.SHA384()))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class ReportingGpu:
    """A report, and the certificates that came with it, from the leaf up."""

    name: str
    report: GpuReport
    chain: tuple[MakerCertificate, ...]

    @classmethod
    def parse(cls, entry: object, number: int) -> Self:
        """The versions and the nonce beside the report are unsigned, so they are not read."""
        name = f"GPU {number}"
        fields = Fields(entry, f"The evidence of {name}")
        report = GpuReport.parse(fields.base64("evidence"), f"The report of {name}")
        return cls(name, report, read_chain(fields.base64("certificate"), f"The chain of {name}"))

    @cached_property
    def identity(self) -> str:
        """The key of the chip's boot ROM. The leaf's key is derived anew for each firmware."""
        return key_fingerprint(self.chain[1].key)

    @cached_property
    def _is_signed(self) -> bool:
        return self.report.is_signed_by(self.chain[0])

    def check_report(self, nonce: bytes) -> None:
        if not self._is_signed:
            raise EvidenceError(
                Reason.BAD_GPU_SIGNATURE,
                f"The report of {self.name} is not signed by the key in its certificate: "
                "it was altered, or it comes from another GPU.",
            )
        if self.report.nonce != nonce:
            raise EvidenceError(
                Reason.WRONG_GPU_NONCE,
                f"The report of {self.name} does not cover the nonce that was sent: "
                "it answers another request.",
            )
        certified = self.chain[0].extension(DICE_FIRMWARE_ID)
        claimed = self.report.opaque.get(Opaque.FIRMWARE_ID, b"")
        if certified is not None and not certified.public_bytes().endswith(claimed):
            raise EvidenceError(
                Reason.GPU_FIRMWARE_DIFFERS,
                f"{self.name} reports other firmware than its boot ROM certified.",
            )

    def check_chain(self, roots: Sequence[Root]) -> Root:
        if not roots:
            raise EvidenceError(
                Reason.NO_ROOT, "There is no root to check the GPUs by. Load their maker's."
            )
        if root := root_of(self.chain, roots):
            return root
        raise EvidenceError(
            Reason.UNTRUSTED_GPU,
            f"The certificates of {self.name} do not chain to a trusted root. "
            f'They end at "{self.chain[-1].subject}".',
        )


def read_chain(content: bytes, what: str) -> tuple[MakerCertificate, ...]:
    check_size(content, MAX_CHAIN_BYTES, what)
    chain = MakerCertificate.from_bundle(content, what)
    if len(chain) not in CHAIN_LENGTHS:
        raise EvidenceError(
            Reason.MALFORMED,
            f"{what} needs {CHAIN_LENGTHS[0]} to {CHAIN_LENGTHS[-1]} certificates, "
            f"and has {len(chain)}.",
        )
    return tuple(chain)


def _read_measurements(record: Reader, count: int) -> tuple[bytes, ...]:
    by_index = {}
    for _ in range(count):
        index = record.integer(1)
        record.take(1)  # The specification, which is DMTF's.
        block = Reader(record.sized(), record.what, "little")
        block.take(1)  # What kind of thing was measured.
        by_index[index] = block.sized()
        block.finish()
    record.finish()
    if sorted(by_index) != list(range(1, count + 1)):
        raise record.malformed("skips or repeats a measurement")
    return tuple(by_index[index] for index in sorted(by_index))


def _read_opaque(reader: Reader) -> dict[int, bytes]:
    fields = {}
    while reader.remaining:
        kind = reader.integer(2)
        fields[kind] = reader.sized()
    if not (fields.get(Opaque.VBIOS_VERSION) and fields.get(Opaque.DRIVER_VERSION)):
        raise reader.malformed("does not give the versions of the VBIOS and the driver")
    return fields
