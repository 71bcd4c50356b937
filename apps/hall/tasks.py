from celery import shared_task

from apps.core.ticks import Tick
from apps.hall.advisor import drafts


@shared_task(name=Tick.DRAFT_ADVICE.value)
def draft_advice() -> None:
    drafts.draft_the_next()
