import redis
from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from apps.core import sql
from apps.core.ticks import redis_client


def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


def ready(request: HttpRequest) -> JsonResponse:
    answers = {"postgres": True, "redis": True}
    try:
        sql.rows("SELECT 1")
    except DatabaseError:
        answers["postgres"] = False
    try:
        redis_client(settings.REDIS_URL).ping()
    except redis.RedisError:
        answers["redis"] = False
    return JsonResponse(answers, status=200 if all(answers.values()) else 503)
