"""The parts of the machine that outlast a power-off, as files in one directory."""

import errno
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from simulators import tpm_maker

MIB = 2**20
BLANK_VARIABLES = Path("/usr/share/OVMF/OVMF_VARS_4M.fd")
# The smaller one boots. The NVMe drive erases itself, and the SCSI one has to be overwritten.
DISK_BYTES = {"nvme": 1200 * MIB, "scsi": 1201 * MIB}


class VirtualParts:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.disks = {bus: directory / f"{bus}.raw" for bus in DISK_BYTES}
        self.tpm = directory / "tpm"
        self.variables = directory / "uefi-variables.fd"
        self.console = directory / "console.log"

    def fit(self) -> None:
        """Makes those that are missing."""
        self.directory.mkdir(parents=True, exist_ok=True)
        for bus, path in self.disks.items():
            path.touch(0o600)
            os.truncate(path, DISK_BYTES[bus])
        if not self.variables.exists():
            shutil.copyfile(BLANK_VARIABLES, self.variables)
        if not self.tpm.exists():
            _manufacture_tpm(self.tpm)

    def remove(self) -> None:
        for path in (*self.disks.values(), self.variables):
            path.unlink()
        shutil.rmtree(self.tpm)

    @property
    def hold_data(self) -> bool:
        return any(chunk.strip(b"\0") for disk in self.disks.values() for chunk in written(disk))


def written(disk: Path) -> Iterator[bytes]:
    """The file's content, without its holes."""
    with disk.open("rb", buffering=0) as file:
        try:
            while file.seek(file.tell(), os.SEEK_DATA) >= 0:
                yield file.read(4 * MIB)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise


def _manufacture_tpm(state: Path) -> None:
    """The maker of the simulated TPMs certifies this one too, so its evidence is labelled."""
    maker = tpm_maker.root()
    key = maker.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    with TemporaryDirectory(dir=state.parent) as name:
        files = {
            "key.pem": key.decode(),
            "root.pem": maker.chain_pem.decode(),
            "ca.conf": "statedir=.\nsigningkey=key.pem\nissuercert=root.pem\ncertserial=serial\n",
            "ca.options": "",
            "setup.conf": (
                f"create_certs_tool={shutil.which('swtpm_localca')}\n"
                "create_certs_tool_config=ca.conf\ncreate_certs_tool_options=ca.options\n"
            ),
        }
        for file, text in files.items():
            Path(name, file).write_text(text)
        Path(name, "tpm").mkdir()
        options = "--tpm2 --tpmstate tpm --config setup.conf --create-ek-cert --pcr-banks sha256"
        made = subprocess.run(["swtpm_setup", *options.split()], cwd=name, capture_output=True)
        if made.returncode:
            raise OSError(f"swtpm_setup failed: {(made.stdout + made.stderr).decode()[-500:]}")
        Path(name, "tpm").rename(state)
