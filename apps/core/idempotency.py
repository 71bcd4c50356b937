"""A mutation that carries an Idempotency-Key happens once, and a repeat gets the first answer."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.files import File
from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.utils.crypto import salted_hmac
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.core.access import user_of
from apps.core.models import IdempotencyKey
from apps.core.problems import ProblemResponse
from apps.core.sealing import seal, unseal

HEADER = "Idempotency-Key"


class KeyReused(APIException):
    status_code = 422
    default_code = "idempotency_key_reused"
    default_detail = f"This {HEADER} was used for another request. Send a new key."


class IdempotentView(APIView):
    handles_secrets = False
    """Then the answer is stored encrypted, and repeated only to the token that first got it."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        method = str(request.method)
        handler = getattr(self, method.lower(), None)
        if handler and HEADER in request.headers and method not in SAFE_METHODS:
            setattr(self, method.lower(), partial(self._answer_once, handler))

    @transaction.atomic
    def _answer_once(
        self, handler: Callable[..., Response], request: Request, *args: Any, **kwargs: Any
    ) -> Response:
        key = request.headers[HEADER]
        if not (0 < len(key) <= 255 and key.isprintable()):
            raise ValidationError({HEADER: ["Use 1 to 255 printable characters."]})
        digest = self._digest_of(request)

        # A simultaneous repeat waits here, on the unique index, until the first one commits.
        row, is_first = IdempotencyKey.objects.get_or_create(
            user=user_of(request), key=key, defaults={"request_digest": digest}
        )
        if not is_first:
            if row.request_digest != digest:
                raise KeyReused
            answer = json.loads(unseal(row.answer)) if self.handles_secrets else row.answer
            return (ProblemResponse if row.status >= 400 else Response)(answer, row.status)

        try:
            with transaction.atomic():
                response = handler(request, *args, **kwargs)
        except Exception as error:
            response = self.handle_exception(error)
        if response.status_code >= 500:
            transaction.set_rollback(True)
        else:
            row.status, row.answer = response.status_code, response.data
            if self.handles_secrets:
                row.answer = seal(json.dumps(response.data, cls=DjangoJSONEncoder))
            row.save()
        return response

    def _digest_of(self, request: Request) -> str:
        parts = [request.method, request.get_full_path(), request.data]
        asked = json.dumps(parts, sort_keys=True, default=_as_text)
        if self.handles_secrets:
            # With a key, or passwords could be tried against it.
            return salted_hmac(f"{HEADER} {request.auth}", asked, algorithm="sha256").hexdigest()
        return hashlib.sha256(asked.encode()).hexdigest()


def _as_text(value: object) -> str:
    """Two files of one name are two requests."""
    if not isinstance(value, File):
        return str(value)
    digest = hashlib.sha256()
    for chunk in value.chunks():
        digest.update(chunk)
    value.seek(0)
    return f"{value.name} {digest.hexdigest()}"
