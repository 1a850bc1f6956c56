"""Each raised or cleared alarm goes to the webhook until it has been taken, so a receiver may see an id twice."""

import os
import re

import msgspec

from assay.providers.transport import Failure, Transport
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.monitoring import AlarmEvent
from assay.runs.scoring.workers import run_async
from assay.store.monitoring import Journal

_TIMEOUT_SECONDS = 15
_RETRIES = 2


def webhook_address(variable: str) -> str:
    """Read the webhook's address from the environment, since such an address is a secret."""
    if not re.fullmatch(r"https?://[^/\s]+\S*", address := os.environ.get(variable, "").strip()):
        raise InputError(t("Set the environment variable {name} to the webhook's address.", name=variable))
    return address


def _body(suite: str, event: AlarmEvent) -> bytes:
    alarm = event.alarm.worded()
    place = " ".join(filter(None, (suite, alarm.subject, alarm.slice)))
    text = f"{place}: {alarm.message if event.state == 'raised' else t('The alarm has cleared.')}"
    fields = {key: getattr(alarm, key) for key in ("kind", "subject", "slice", "since")}
    # Chat services read angle brackets as links and mentions.
    inert = text.replace("<", "‹").replace(">", "›")
    return msgspec.json.encode({"id": digest(event), "suite": suite, "state": event.state, **fields, "text": inert})


def deliver(journal: Journal, address: str) -> None:
    """Post each event that the webhook has not taken yet. After a failure, a receiver may see an id twice."""
    done = journal.marks()
    if waiting := [event for event in journal.events() if digest(event) not in done]:
        run_async(_post(journal, waiting, Transport(address, {}, address, _TIMEOUT_SECONDS, _RETRIES)))


async def _post(journal: Journal, events: list[AlarmEvent], transport: Transport) -> None:
    try:
        for event in events:
            outcome = await transport.post(_body(journal.suite, event))
            if isinstance(outcome, Failure) or outcome.status >= 300:
                raise transport.stop(outcome.detail if isinstance(outcome, Failure) else transport.describe(outcome))
            journal.mark([digest(event)])
    finally:
        await transport.close()
