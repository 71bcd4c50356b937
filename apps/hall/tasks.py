from celery import shared_task

from apps.core.ticks import Tick
from apps.hall import retention
from apps.hall.advisor import drafts


@shared_task(name=Tick.DRAFT_ADVICE.value)
def draft_advice() -> None:
    drafts.draft_the_next()


@shared_task(name=Tick.FORGET_THE_OLD.value)
def forget_the_old() -> None:
    retention.forget_the_old()
