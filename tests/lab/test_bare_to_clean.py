"""One QEMU machine, with real firmware, kernel, disks and TPM, through its whole life."""

import json
import secrets

import pytest
import requests

from apps.attestation.evidence.event_log import EventLog
from apps.attestation.evidence.structures import Hash
from gpufleet.images import efi
from simulators.lab.supplies import Supplies
from tests.end_to_end.api import inject, operator_of, tenants_of, truth
from tests.lab.machine import NAME, Lab, Ssh

pytestmark = pytest.mark.lab

XID_LINE = "NVRM: Xid (PCI:0000:1b:00): 31, pid=77, name=train, Ch 00000008, MMU Fault"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_a_virtual_server_goes_from_bare_to_rented_to_proven_clean():
    with Lab() as lab:
        lab.tell("the lab serves")
        first, second, _ = tenants_of(lab)
        firsts_ssh, seconds_ssh = Ssh(lab.directory, "first"), Ssh(lab.directory, "second")
        marker = secrets.token_hex(16)

        it_boots_from_the_network_and_becomes_available(lab)

        user_data = "#cloud-config\nwrite_files: [{path: /etc/greeting, content: hello}]\n"
        booking = rent(lab, first, ssh_keys=[firsts_ssh.public_key], user_data=user_data)
        address = booking["slots"][0]["address"]
        assert firsts_ssh(address, "hostname; cat /etc/greeting").split() == [NAME, "hello"]
        firsts_ssh(address, f"echo {marker} > marker; sudo dd if=marker of=/dev/sda seek=99; sync")
        assert lab.disks_with(marker) == {"nvme", "sata"}
        an_xid_reaches_the_control_plane(lab, first, firsts_ssh, address)
        it_comes_back_from_its_disk(lab, firsts_ssh, address, marker)

        assert release(lab, first, booking)["state"] == "available"
        assert lab.disks_with(marker) == set()
        assert not truth(lab, NAME)["tenant_data"]

        nonce = secrets.token_hex(16)
        booking = rent(lab, second, ssh_keys=[seconds_ssh.public_key], nonce=nonce)
        the_certificate_verifies(lab, second, booking, nonce)
        assert seconds_ssh(address, "ls") == ""
        assert "Permission denied" in firsts_ssh.attempt(address, "true").stderr

        genuine = Supplies(lab.state_dir / "lab").service_image.read_bytes()
        lab.load_service_image(with_one_byte_of_the_agent_changed(genuine))
        it_is_quarantined(lab, release(lab, second, booking), "boot-image-differs", "PCR 4")

        lab.load_service_image(genuine)
        inject(lab, NAME, kind="implant")
        operator_of(lab).post(f"nodes/{NAME}/repair/", {"reason": "Mended", "reflashed": True})
        it_is_quarantined(lab, lab.node_at_rest(), "firmware-differs", "PCR 2")


def it_boots_from_the_network_and_becomes_available(lab):
    operator = operator_of(lab)
    assert truth(lab, NAME)["power"] == "off"
    site = operator.send("PATCH", "site/", {"spares_per_pod": 0, "turnaround_minutes": 0})
    assert site.ok, site.text
    operator.post("nodes/provision/", {"nodes": [NAME]})
    node = lab.node_at_rest()
    assert node["state"] == "available", node["cause"]

    supplies = Supplies(lab.state_dir / "lab")
    measured = EventLog.parse(supplies.reference.read_bytes()).measured_into(4)
    stated = efi.measurement(supplies.service_image.read_bytes())
    assert stated in [event.digests[Hash.SHA256].hex() for event in measured]


def rent(lab, tenant, **order):
    booking = tenant.post("reservations/", {"nodes": 1, "ends_at": tenant.after(days=1), **order})
    node = lab.node_at_rest(leaving="available")
    assert node["state"] == "allocated", node["cause"]
    return tenant.get(f"reservations/{booking['id']}/")


def release(lab, tenant, booking):
    tenant.post(f"reservations/{booking['id']}/cancel/")
    return lab.node_at_rest(leaving="allocated")


def an_xid_reaches_the_control_plane(lab, tenant, ssh, address):
    def notices():
        return [each for each in tenant.get("notices/")["results"] if "Xid 31" in json.dumps(each)]

    assert not notices()
    ssh(address, f"echo '{XID_LINE}' | sudo tee /dev/kmsg")
    lab.wait_for(notices, "the Xid told to the tenant")
    metrics = requests.get(truth(lab, NAME)["metrics_url"], timeout=60).text
    assert 'gpufleet_xid_errors_total{kind="xid",code="31"' in metrics


def it_comes_back_from_its_disk(lab, ssh, address, marker):
    """Its firmware tries the network first, so it is the boot script that sends it there."""

    def is_back():
        return ssh.attempt(address, BOOT_ID).stdout.strip() not in ("", first_boot)

    first_boot, seen = ssh(address, BOOT_ID), lab.parts.console.stat().st_size
    ssh.attempt(address, "sudo systemctl reboot")
    lab.wait_for(is_back, "back from a reboot")
    console = lab.parts.console.read_bytes()[seen:]
    assert b"[script]" in console
    assert b"service.efi" not in console
    assert ssh(address, "cat marker") == marker
    assert operator_of(lab).get(f"nodes/{NAME}/")["state"] == "allocated"


def the_certificate_verifies(lab, tenant, booking, nonce):
    certificate, keys = lab.directory / "certificate.json", lab.directory / "keys.json"
    certificate.write_text(
        json.dumps(tenant.get(f"certificates/{booking['slots'][0]['certificate']}/"))
    )
    keys.write_bytes(requests.get(f"{lab.url}/.well-known/jwks.json", timeout=60).content)
    verified = lab.run("verify", certificate, "--keys", keys, "--nonce", nonce)
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "nvme-format" in verified.stdout
    assert "overwrite" in verified.stdout


def with_one_byte_of_the_agent_changed(image):
    """In a comment, so that nothing but the measurement can tell."""
    comment = b"# No second attempt: nothing else that this drive says"
    assert image.count(comment) == 1
    return image.replace(comment, comment.replace(b"No", b"no"))


def it_is_quarantined(lab, node, reason, pcr):
    assert node["state"] == "quarantined"
    assert reason in node["cause"]
    assert pcr in node["cause"]
    lab.wait_for(lambda: truth(lab, NAME)["power"] == "off", f"off, for {reason}")
