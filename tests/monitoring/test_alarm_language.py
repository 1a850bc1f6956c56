"""An alarm is stored once, and read later in either language."""

import msgspec
import pytest
from support.files import write_suite
from support.model_server import Http
from support.traffic import morning_after, write_day, write_settings

import assay
from assay.records.digests import digest
from assay.records.messages import using_language
from assay.records.monitoring import AlarmEvent


def test_a_stored_alarm_reaches_the_webhook_in_the_language_of_the_run_that_sends_it(tmp_path, server, monkeypatch):
    write_suite(tmp_path, {"good": {"check": "not_contains", "value": "bad", "min": 0.8}}, ["fine"])
    write_settings(tmp_path, human_sample=0, redact=False, webhook_env="HOOK")
    write_day(tmp_path, 0, count=40, bad=1)
    monkeypatch.setenv("HOOK", server.url)
    server.respond = lambda call: Http(400, {})
    with pytest.raises(assay.AssayError):
        assay.monitor(tmp_path, now=morning_after(0))
    server.respond = lambda call: Http(200, {})
    with using_language("zh"):
        [alarm] = assay.monitor(tmp_path, now=morning_after(0)).alarms
    english, chinese = (call.body for call in server.calls)
    assert english["id"] == chinese["id"]
    assert "Worse than the suite's threshold" in english["text"]
    assert chinese["text"] == f"test good: {alarm.message}"
    assert not any(letter.isascii() and letter.isalpha() for letter in alarm.message)


def test_an_alarm_stored_without_a_phrase_keeps_its_text_and_is_not_delivered_again():
    alarm = {"kind": "quality", "subject": "m", "slice": "", "since": "d", "message": "Old.", "certificate": None}
    stored = {"state": "raised", "alarm": alarm, "day": "d", "at": "t"}
    event = msgspec.convert(stored, AlarmEvent)
    assert (event.alarm.worded().message, digest(event)) == ("Old.", digest(stored))
