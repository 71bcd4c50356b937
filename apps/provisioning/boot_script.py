"""What iPXE is told to do on a node."""

from apps.nodes.lifecycle import RENTED, State
from apps.nodes.models import Node
from apps.provisioning import links


def script_for(node: Node) -> str:
    """The service image goes only to a node whose present step has just switched it on for that."""
    awaited = node.boots.running().filter(operation_id=node.operation_id, checked_in_at=None)
    if boot := awaited.of_service_image().first():
        arguments = f"gpufleet.url={links.node_url()} gpufleet.token={boot.token}"
        command = f"chain {links.service_image_url(boot)} {arguments}"
    elif (
        node.state in RENTED or (node.state == State.DEPLOYING and awaited) or node.data_hold_until
    ):
        command = "exit"
    else:
        # Its disks may hold what the last tenant left, which must not run.
        command = "poweroff || shell"
    return f"#!ipxe\n{command}\n"
