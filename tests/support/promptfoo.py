"""promptfoo configs for tests."""

import json

from support.model_server import verdict

GRADER = "openai:chat:judge-1"


def write_config(folder, tests, **keys):
    """By default, each test's `text` is echoed as its answer."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"prompts": ["{{text}}"], "providers": ["echo"], "tests": tests} | keys
    path = folder / "promptfooconfig.yaml"
    path.write_text(json.dumps(config, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


def asserting(text, *assertions, **keys):
    """A test. An assertion is a (type, value) pair, or a mapping."""
    listed = [one if isinstance(one, dict) else {"type": one[0], "value": one[1]} for one in assertions]
    return {"vars": {"text": text}, "assert": listed, **keys}


def echo_or_judge(call):
    """As a product it repeats the prompt. As a judge it passes an answer that has the rubric's last word."""
    if (rubric := call.section("reference")) is None:
        return call.prompt
    return verdict("pass" if rubric.split()[-1] in call.section("answer") else "fail")
