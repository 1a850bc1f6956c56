"""The results that tau-bench saves: for each trial of a task, its conversation and its reward."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.files.chats import chat_in, finished_chat
from assay.records.rows import Case, Message, Prediction, repeat_id
from assay.records.text import shorten
from assay.suite.importers.recorded import Grade, GradedAnswer, Marker, Recording, not_written_by


class _Action(Struct, frozen=True):
    name: str
    kwargs: dict[str, Any] = {}


class _Task(Struct, frozen=True):
    instruction: str = ""
    actions: list[_Action] | None = None


class _Info(Struct, frozen=True):
    task: _Task = _Task()
    error: str | None = None


class _Trial(Struct, frozen=True):
    task_id: int | str
    reward: float
    info: _Info
    traj: list[dict[str, Any]] = []
    trial: int = 0


def read_tau_bench(rows: list[Any], path: Path) -> Recording:
    """Read tau-bench's trials. Those of one task are a group, and one that crashed is unknown."""
    try:
        trials = msgspec.convert(rows, list[_Trial])
    except msgspec.ValidationError as error:
        raise not_written_by("tau-bench", path, error) from None
    answers: list[GradedAnswer] = []
    recording = Recording("tau-bench", variants={path.stem: answers}, markers={"reward": Marker(judged=False)})
    for trial in trials:
        name, task = repeat_id(str(trial.task_id), trial.trial + 1), trial.info.task
        expected = [{"name": action.name, "arguments": action.kwargs} for action in task.actions or ()]
        recording.cases[name] = Case(
            name,
            task.instruction,
            str(trial.task_id),
            expected_tool=None if task.actions is None else expected,
            origin="synthetic",
        )
        prediction, reward = Prediction(name, error=trial.info.error and shorten(trial.info.error, 300)), Grade()
        chat = chat_in(trial.traj)
        if chat and not prediction.error:
            earlier, question, answer, calls = finished_chat(chat)
            turns = (*earlier, Message("user", question))
            prediction, reward = Prediction(name, answer, tool_calls=calls, earlier_turns=turns), Grade(trial.reward)
        answers.append(GradedAnswer(prediction, {"reward": reward}))
    return recording
