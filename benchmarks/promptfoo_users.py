"""Other people's promptfoo configs: how many load and plan, and do they give promptfoo's own results?

    python -m benchmarks.promptfoo_users FOLDER [--validate] [--run-code] [--compare]

FOLDER holds one project in each subfolder, with a promptfooconfig.yaml somewhere in it. Everything runs in a network
namespace with only loopback (Linux, root). A config that cannot be planned without running its code is counted apart,
unless you have read that code and pass `--run-code`.

`--validate` and `--compare` need `promptfoo` on the PATH. The first asks whether promptfoo accepts each config, in a
copy whose files of code are replaced by stubs. The second points a copy of each config at a stand-in and runs both
tools, inline code included. It leaves out configs that name a command, a file of code or a provider that cannot be
pointed there.
promptfoo's results are kept in FOLDER, and used again.
"""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from pathlib import Path

from ruamel.yaml import YAML

import assay
from assay.suite.importers.promptfoo.models import PREFIXES
from assay.suite.importers.promptfoo.node_process import NodeProcess
from benchmarks import promptfoo_parity as parity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model_server import Http, ModelServer, completion, section, verdict

NAMES_CODE = re.compile(r"exec:|(?:file://|python:)\S+\.(?:py|[cm]?[jt]s|sh)\b")
HOSTED = re.compile(rf"(?:{'|'.join(PREFIXES)}):\S+")
JSON = {"Content-Type": "application/json"}
NO_SIGN_IN = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
}
_STUB = "function () { if (!new.target) return [{ vars: {} }]; this.id = () => 'stub'; this.callApi = () => ({}); }"
STUBS = {
    ".py": "def __getattr__(name):\n    return lambda *given: [{'vars': {}}]\n",
    ".sh": "",
    **dict.fromkeys((".js", ".cjs"), f"module.exports = {_STUB}"),
    **dict.fromkeys((".mjs", ".ts", ".mts", ".cts"), f"export default {_STUB}"),
}


class NeedsItsCode(BaseException):
    """Not an Exception, so that Assay does not report it as a problem of the config."""


def forbid_code(project):
    """Stop this process before it runs any of a project's code. Inline JavaScript may still be parsed."""
    call = NodeProcess.call

    def only_parse(self, source, given, timeout):
        if given is not None or "file" in json.loads(source):
            raise NeedsItsCode
        return call(self, source, given, timeout)

    def audit(event, given):
        if event == "exec" and Path(given[0].co_filename).is_relative_to(project.resolve()):
            raise NeedsItsCode
        if event == "subprocess.Popen" and "host.cjs" not in str(given[1]):
            raise NeedsItsCode

    NodeProcess.call = only_parse
    sys.addaudithook(audit)


def validation(project, config):
    """Return whether `promptfoo validate` accepts a config, and what it says."""
    kept = project.with_name(f"{project.name}.validate.json")
    if re.search(r"\bmcp\b['\"]?:", config.read_text(encoding="utf-8")):
        return {"accepted": None, "said": "not asked, since it would start an MCP server"}

    def copy_without_code(source, target):
        suffix = Path(source).suffix.lower()
        return Path(target).write_text(STUBS[suffix]) if suffix in STUBS else shutil.copyfile(source, target)

    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            left_out = shutil.ignore_patterns(".assay", "package.json", "tsconfig*.json", "__pycache__", ".env")
            copy = shutil.copytree(project, Path(scratch, "copy"), ignore=left_out, copy_function=copy_without_code)
            quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in parity.QUIET}
            done = subprocess.run(
                ["promptfoo", "validate", "-c", config.name],
                cwd=copy / config.parent.relative_to(project),
                env=placeholders(config) | NO_SIGN_IN | quiet | {"PATH": os.environ["PATH"], "HOME": scratch},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
        kept.write_text(json.dumps({"accepted": not done.returncode, "said": done.stdout + done.stderr}))
    return json.loads(kept.read_text())


def placeholders(config):
    """A value for each variable that the config reads, and for each provider's key."""
    text = config.read_text(encoding="utf-8", errors="replace")
    names = re.findall(r"(?:env\.|apiKeyEnvar:\s*['\"]?)([A-Z]\w+)", text)
    names += [prefix.key or f"{name.upper()}_API_KEY" for name, prefix in PREFIXES.items()]
    names.append("AZURE_API_BASE_URL")
    return {name: "http://127.0.0.1:9" if re.search("URL|ENDPOINT|HOST", name) else "mock-key-123" for name in names}


def refusal(config):
    """Return why Assay cannot load and plan the config, or None."""
    os.environ.update(placeholders(config))
    try:
        for suite in assay.load_variants(config, grader=parity.GRADER, plan_only=True).values():
            assay.plan(suite)
    except assay.InputError as error:
        return str(error).replace(f"{config.parent}/", "")
    return None


def texts(value):
    """Yield the text of a request's messages, in any API's shape."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from texts(item)
    elif isinstance(value, dict):
        for key in (
            "system",
            "systemInstruction",
            "system_instruction",
            "messages",
            "input",
            "contents",
            "content",
            "parts",
            "text",
        ):
            yield from texts(value.get(key))


def coin(text, sides=2):
    return zlib.crc32(re.sub(r"\W", "", text).encode()) % sides


def respond(call):
    """Answer with the prompt, as text or inside JSON. As a judge, pass about half of the rubrics."""
    body, path = call.body if isinstance(call.body, dict) else {}, call.path
    prompt = "\n".join(texts(body))
    if path.endswith("/embeddings"):
        return Http(200, {"data": [{"embedding": [1, coin(prompt, 5), coin(prompt, 3)]}], "usage": {}}, JSON)
    if rubrics := re.findall(r"<Rubric>\n(.*?)\n</Rubric>", prompt, re.S):
        text = json.dumps({"reason": "because", "pass": bool(coin(rubrics[-1])), "score": coin(rubrics[-1])})
    elif rubric := section(prompt, "reference"):
        text = verdict("pass" if coin(rubric) else "fail")
    else:
        said = re.sub(r"[<>]", "", prompt or json.dumps(call.body, sort_keys=True))[-1500:]
        text = said if coin(said, 3) else json.dumps({"answer": said}, ensure_ascii=False)
    usage = {"input_tokens": 100, "output_tokens": 10}
    if path.endswith("/messages"):
        reply = {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
        return Http(200, reply | {"id": "1", "model": body["model"], "usage": usage}, JSON)
    if path.endswith("/responses"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return Http(200, {"id": "1", "status": "completed", "output": [said], "usage": usage}, JSON)
    if ":generateContent" in path:
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
        return Http(200, {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 100}}, JSON)
    if path.endswith(("/api/chat", "/api/generate")) and "model" in body:
        return Http(200, {"message": {"role": "assistant", "content": text}, "response": text, "done": True}, JSON)
    if "/chat/completions" in path:
        return completion(text, model=body.get("model", "model"))
    fields = dict.fromkeys(("answer", "response", "output", "text", "reply", "result", "content", "message"), text)
    return Http(200, fields, JSON)


def pointed(value, origin, key=None):
    """Return a config with every provider's address replaced by the stand-in's, and no waiting or sharing."""
    if isinstance(value, list):
        return [pointed(item, origin, key) for item in value]
    is_provider = key in ("providers", "targets", "provider", "text", "embedding")
    if isinstance(value, str) and is_provider and HOSTED.fullmatch(value):
        value = {"id": value}
    if not isinstance(value, dict):
        return re.sub(r"^https?://[^/]+", origin, value) if isinstance(value, str) and key in ("id", "url") else value
    kept = {name: item for name, item in value.items() if name not in ("delay", "sharing", "outputPath", "apiHost")}
    made = {name: item if name == "vars" else pointed(item, origin, name) for name, item in kept.items()}
    if HOSTED.fullmatch(str(made.get("id"))):
        bare = made["id"].startswith(("anthropic", "azure", "google", "ollama"))
        made["config"] = (made.get("config") or {}) | {"apiBaseUrl": origin if bare else f"{origin}/v1"}
    return made


def copy_pointed(project, config, scratch, origin):
    copy = shutil.copytree(project, scratch, ignore=shutil.ignore_patterns(".assay")) / config.relative_to(project)
    yaml, text = YAML(typ="safe"), copy.read_text(encoding="utf-8")
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False
    named = [copy.parent / name for name in re.findall(r"file://(.*provider.*\.ya?ml)", text)]
    for path, key in [(copy, None), *((path, "providers") for path in named if path.is_file())]:
        made = pointed(yaml.load(path), origin, key)
        if not stays_at(origin, made, key):
            raise ValueError("a provider cannot be pointed at the stand-in")
        yaml.dump(made, path)
    return copy


def stays_at(origin, value, key=None):
    """Tell whether every provider in a pointed config calls the stand-in."""
    if isinstance(value, list):
        return all(stays_at(origin, item, key) for item in value)
    if key not in ("providers", "targets", "provider"):
        parts = value.items() if isinstance(value, dict) and key not in ("vars", "metadata") else ()
        return all(stays_at(origin, item, name) for name, item in parts)
    if isinstance(value, str):
        return value == "echo" or value.startswith(origin) or bool(re.fullmatch(r"file://.*provider.*\.ya?ml", value))
    name, config = str(value.get("id")), value.get("config") or {}
    address = config.get("apiBaseUrl") or config.get("url") or name
    return name == "echo" or (address.startswith(origin) and not name.startswith(("bedrock", "vertex")))


def settings_sent(server):
    """List the distinct settings that models were sent, leaving out judges. Ollama is called through two APIs."""
    bodies = [call.body for call in server.calls if isinstance(call.body, dict) and "/api/" not in call.path]
    asked = [body for body in bodies if not re.search("<Rubric>|<<<reference", json.dumps(body))]
    apart = (
        "messages",
        "system",
        "systemInstruction",
        "system_instruction",
        "input",
        "contents",
        "tools",
        "store",
        "stream",
    )
    kept = ({key: float(v) if type(v) is int else v for key, v in body.items() if key not in apart} for body in asked)
    server.calls.clear()
    return sorted({json.dumps(body, sort_keys=True) for body in kept})


def compare(project, config, loads):
    """Run both tools on the stand-in, and return promptfoo's rows and settings, then Assay's."""
    kept = project.with_name(f"{project.name}.promptfoo.json")
    with ModelServer() as server, tempfile.TemporaryDirectory() as scratch:
        server.respond, origin = respond, server.url.removesuffix("/v1")
        variables = {name: value.replace("http://127.0.0.1:9", origin) for name, value in placeholders(config).items()}
        variables |= NO_SIGN_IN | {"OLLAMA_BASE_URL": origin}
        os.environ.update(variables | parity.environment(server), no_proxy="127.0.0.1")
        folder = copy_pointed(project, config, Path(scratch, "copy"), origin).parent
        if not kept.exists():
            try:
                theirs = {"rows": parity.in_promptfoo(folder, server, variables), "sent": settings_sent(server)}
            except (RuntimeError, OSError) as error:
                theirs = {"rows": [], "error": str(error)[-600:]}
            kept.write_text(json.dumps(theirs), encoding="utf-8")
        server.calls.clear()
        theirs = json.loads(kept.read_text(encoding="utf-8"))
        if not (loads and any(row["answer"] is not None for row in theirs["rows"])):
            return theirs, None
        return theirs, {"rows": parity.in_assay(folder), "sent": settings_sent(server)}


def tally(theirs, ours):
    counts = Counter({"configs compared": 1})
    for one, other in zip(ours["rows"], theirs["rows"], strict=True):
        # promptfoo has no result for an assertion where the provider failed.
        marks = list(zip(one["assertions"], other["assertions"], strict=False))
        counts.update(answers=1, assertions=len(marks), failing=sum(not mark for _, mark in marks))
        counts["same answer"] += one["answer"] == other["answer"]
        counts["same result"] += sum(a == b for a, b in marks)
        if (one["answer"], one["assertions"]) != (other["answer"], other["assertions"]) and counts["shown"] < 1:
            counts["shown"] += 1
            print(*(f"    {row['assertions']} {row['answer']!r:.150}" for row in (one, other)), sep="\n")
    counts["same settings"] += ours["sent"] == theirs["sent"]
    if ours["sent"] != theirs["sent"]:
        print(f"    Assay sent {ours['sent']!s:.400}\n    promptfoo  {theirs['sent']!s:.400}")
    del counts["shown"]
    return counts


def measure(project):
    config = min(project.rglob("promptfooconfig.yaml"), key=lambda path: len(path.parts))
    accepted = validation(project, config)["accepted"] if "--validate" in sys.argv else None
    if not {"--run-code", "--compare"} & set(sys.argv):
        forbid_code(project)
    try:
        why = refusal(config)
        outcome = "refused" if why else "load and plan"
        # Importing a Python file turns any error into a line of the refusal.
        if why and {NeedsItsCode.__name__ in line for line in why.splitlines()[1:-1]} == {True}:
            raise NeedsItsCode
    except NeedsItsCode:
        why, outcome = None, "need their code run"
    theirs = {True: "promptfoo accepts", False: "promptfoo rejects", None: "promptfoo not asked"}[accepted]
    print(f"{project.name}: {outcome}; {theirs}", flush=True)
    for line in why.splitlines()[1:4] or [why] if why else ():
        print(f"  {line[:230]}")
    counts = Counter({"configs": 1, outcome: 1, theirs: 1, f"{theirs}, {outcome}": 1})
    if "--compare" in sys.argv and not NAMES_CODE.search(config.read_text(encoding="utf-8")):
        try:
            theirs, ours = compare(project, config, not why)
            if not any(row["answer"] is not None for row in theirs["rows"]):
                print(f"    promptfoo gives no answer: {theirs.get('error', '')[-200:]!r}")
                counts["refused, and no answer in promptfoo" if why else "no answer in promptfoo"] += 1
            counts.update(tally(theirs, ours) if ours else {})
        except Exception as error:
            print(f"    not compared: {error!r:.300}")
            counts["not compared"] += 1
    sys.stdout.flush()
    return counts


def main():
    parity.enter_namespace("benchmarks.promptfoo_users")
    os.environ.update(NO_SIGN_IN)
    total = Counter()
    # Each config gets a new process, since its code may change the environment or the module path.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for counts in pool.imap(measure, sorted(path for path in Path(sys.argv[1]).iterdir() if path.is_dir())):
            total.update(counts)
    print(*(f"{name}: {count}" for name, count in sorted(total.items())), sep="\n")


if __name__ == "__main__":
    main()
