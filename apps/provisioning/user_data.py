"""A tenant's cloud-init user data, checked so that a slip shows now and not after a deploy."""

from typing import Any

import yaml
from rest_framework import serializers

MAX_BYTES = 32 * 1024
MAX_DEPTH = 100
LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
FIRST_LINES = ("#cloud-config", "#!", "#cloud-boothook", "#include", "#part-handler")
OTHER_STARTS = ("## template: jinja", "content-type:", "mime-version:")


class UserData(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            required=False,
            allow_blank=True,
            write_only=True,
            trim_whitespace=False,
            max_length=MAX_BYTES,
            help_text="For cloud-init: a #cloud-config, a script or a MIME archive, up to 32 KiB. "
            "It is stored encrypted, and not shown again.",
            **options,
        )

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        if len(text.encode(errors="replace")) > MAX_BYTES:
            raise serializers.ValidationError(f"It is larger than the limit of {MAX_BYTES} bytes.")
        # cloud-init ignores a file with a byte order mark, and no kernel runs "#!/bin/sh\r".
        text = text.lstrip("\ufeff").lstrip().replace("\r\n", "\n")
        if text and not text.lower().startswith(FIRST_LINES + OTHER_STARTS):
            raise serializers.ValidationError(
                "cloud-init would ignore it. Start it with #cloud-config, or with #! for a script. "
                "Give it as text, not in base64."
            )
        if text.partition("\n")[0].strip().lower() == "#cloud-config":
            _check_cloud_config(text)
        return text


def _check_cloud_config(text: str) -> None:
    """No message quotes the text, which may hold secrets. Nothing is built from it."""
    depth = 0
    try:
        for event in yaml.parse(text.encode(errors="replace"), LOADER):
            if depth == 0 and (isinstance(event, yaml.SequenceStartEvent) or _is_word(event)):
                raise serializers.ValidationError("A #cloud-config holds settings: `name: value`.")
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise serializers.ValidationError(f"It is nested more than {MAX_DEPTH} deep.")
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise serializers.ValidationError(f"It is not valid YAML{where}.") from error


def _is_word(event: yaml.Event) -> bool:
    return isinstance(event, yaml.ScalarEvent) and bool(event.value)
