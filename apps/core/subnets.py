import ipaddress

from django.core.exceptions import ValidationError


def check_subnet(text: str) -> None:
    try:
        ipaddress.ip_network(text)
    except ValueError as error:
        raise ValidationError(f"Give a subnet, such as 10.1.0.0/16: {error}.") from error
