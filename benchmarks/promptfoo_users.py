"""Other people's promptfoo configs: how many load and plan, and do they give promptfoo's own results?

    python -m benchmarks.promptfoo_users FOLDER [--validate] [--compare]

FOLDER holds one project in each subfolder, with a promptfooconfig.yaml or .yml somewhere in it. Everything runs in a
network namespace with only loopback (Linux, root), and none of a project's code is run. Where a config's prompts,
variables or tests come from code, a stub answers for that code, and the config is counted apart.

`--validate` and `--compare` need `promptfoo` on the PATH. The first asks whether promptfoo accepts each config, in a
copy whose files of code are replaced by stubs. The second runs both tools on a copy that holds only the config's data,
without its inline code, with `echo` for each script or command, and with every other provider pointed at a stand-in.
It leaves out configs that cannot be made so.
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
from types import SimpleNamespace

from ruamel.yaml import YAML

import assay
from assay.suite.importers.promptfoo import scripts
from assay.suite.importers.promptfoo.graded import GRADED, RUBRIC
from assay.suite.importers.promptfoo.models import PREFIXES
from assay.suite.importers.promptfoo.node_process import NodeProcess
from benchmarks import promptfoo_parity as parity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model_server import Http, ModelServer, completion, section, verdict

CONFIG_NAMES = ("promptfooconfig.yaml", "promptfooconfig.yml")
CODE_ASSERTION = re.compile(r"(?:not-)?(?:javascript|python|ruby|webhook)")
LEFT_OUT = {
    *("transform", "transformVars", "postprocess", "contextTransform", "transformRequest", "transformResponse"),
    *("responseParser", "sessionParser", "validateStatus", "assertScoringFunction", "extensions", "nunjucksFilters"),
    *("derivedMetrics", "mcp", "functionToolCallbacks", "redteam", "tracing", "commandLineOptions"),
    *("delay", "sharing", "outputPath", "apiHost", "OPENAI_API_HOST"),
}
NAMES_CODE = re.compile(r"exec:|package:|(?:file://|python:)\S+\.(?:py|[cm]?[jt]s|sh|rb|go)\b")
CODE_IN_A_CELL = re.compile(r"\b(?:javascript|python|ruby|webhook|fn|eval)(?:\([\d.]+\))?:")
# Nunjucks can reach all of JavaScript through a function's constructor.
CODE_IN_A_TEMPLATE = re.compile(r"\{[{%][^}]*(?:constructor|__proto__|\][(\[])")
# The scripted judge cannot read promptfoo's prompts for these, and Assay has no price list.
APART = {*GRADED, "cost"} - {RUBRIC}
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


class RanItsCode(BaseException):
    """Not an Exception, so that Assay does not report it as a problem of the config."""


def stub(*given):
    """Answer as a variable's script, a prompt function, `transformVars` or a generator of tests, by what is given."""
    if len(given) == 3:
        return {"output": "stub"}
    if len(given) == 2:
        return given[0]
    if given and isinstance(given[0], dict) and given[0].keys() == {"vars", "provider"}:
        return "stub"
    return [{"vars": {"prompt": "stub"}}]


def watch(project):
    """Put a stub in place of a project's code. Return a record of whether it was needed, and of the files read."""
    seen, parse, root = SimpleNamespace(stubbed=False, files=set()), NodeProcess.call, project.resolve()

    def stubbed(*given):
        seen.stubbed = True
        return stub(*given)

    def only_parse(self, source, given, timeout):
        if given is not None:
            return stubbed(*given)
        return None if "file" in json.loads(source) else parse(self, source, None, timeout)

    def audit(event, given):
        if event == "open" and isinstance(given[0], str | Path):
            path = Path(os.path.abspath(given[0]))
            if path.is_relative_to(root) and ".assay" not in path.parts and path.is_file():
                seen.files.add(path.relative_to(root))
        if event == "exec" and Path(given[0].co_filename).is_relative_to(root):
            raise RanItsCode
        if event == "subprocess.Popen" and not re.search(r"host\.cjs|^\['(?:promptfoo|\S*git)'", str(given[1])):
            raise RanItsCode

    NodeProcess.call = only_parse
    scripts.load_function = lambda reference, folder: SimpleNamespace(call=stubbed, digest=reference)
    sys.addaudithook(audit)
    return seen


def validation(project, config):
    """Return whether `promptfoo validate` accepts a config, and what it says."""
    kept = project.with_name(f"{project.name}.validate.json")
    text = config.read_text(encoding="utf-8", errors="replace")
    if re.search(r"\bmcp\b['\"]?:", text) or CODE_IN_A_TEMPLATE.search(text):
        return {"accepted": None, "said": "not asked, since it could run the project's code"}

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
    names = re.findall(r"(?:env\.|\$\{|apiKey:\s*['\"]\{\{\s*|apiKeyEnvar:\s*['\"]?)([A-Z]\w+)", text)
    names += [prefix.key or f"{name.upper()}_API_KEY" for name, prefix in PREFIXES.items()]
    names.append("AZURE_API_BASE_URL")
    return {name: "http://127.0.0.1:9" if re.search("URL|ENDPOINT|HOST", name) else "mock-key-123" for name in names}


def load(config):
    """Return why Assay cannot load and plan the config, or None, and then its notices."""
    os.environ.update(placeholders(config))
    try:
        suites = assay.load_variants(config, grader=parity.GRADER, plan_only=True).values()
        for suite in suites:
            assay.plan(suite)
    except assay.InputError as error:
        return str(error).replace(f"{config.parent}/", ""), ""
    return None, str([suite.notices for suite in suites])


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
            "prompt",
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
    """Return a config without its inline code, and with every provider's address replaced by the stand-in's."""
    if isinstance(value, list):
        return [pointed(item, origin, key) for item in value]
    is_provider = key in ("providers", "targets", "provider", "text", "embedding")
    if key in ("providers", "targets") and NAMES_CODE.match(str(value.get("id") if isinstance(value, dict) else value)):
        return {"id": "echo", "label": value.get("label", "script")} if isinstance(value, dict) else "echo"
    if isinstance(value, str) and is_provider and HOSTED.fullmatch(value):
        value = {"id": value}
    if not isinstance(value, dict):
        is_address = key in ("id", "url") or is_provider or re.fullmatch("[A-Z_]+", str(key))
        return re.sub(r"^https?://[^/]+", origin, value) if isinstance(value, str) and is_address else value
    if CODE_ASSERTION.fullmatch(str(value.get("type"))):
        return {"type": "not-equals", "value": "code that was left out", "metric": "left-out"}
    kept = {name: item for name, item in value.items() if name not in LEFT_OUT}
    made = {name: item if name == "vars" else pointed(item, origin, name) for name, item in kept.items()}
    if HOSTED.fullmatch(str(made.get("id"))):
        bare = made["id"].startswith(("anthropic", "azure", "google", "ollama"))
        made["config"] = (made.get("config") or {}) | {"apiBaseUrl": origin if bare else f"{origin}/v1"}
    return made


def copy_pointed(project, files, scratch, origin):
    """Copy the files that Assay read, and no other. Raise ValueError if code or an outside address would remain."""
    yaml = YAML(typ="safe")
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False
    # Folding a long line can split an escape in two.
    yaml.width = sys.maxsize
    for name in files:
        source, copy = project / name, scratch / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if name.suffix in (*STUBS, ".xlsx", ".xls"):
            raise ValueError("it names a file of code or a workbook")
        shutil.copyfile(source, copy)
        if name.suffix in (".yaml", ".yml", ".json", ".jsonl"):
            lines = source.read_text(encoding="utf-8-sig").splitlines() if name.suffix == ".jsonl" else None
            given = [json.loads(line) for line in lines if line.strip()] if lines else yaml.load(source)
            key = "providers" if "provider" in name.name else None
            made = pointed(given, origin, key)
            if not stays_at(origin, made, key):
                raise ValueError("a provider cannot be pointed at the stand-in")
            if made != given and name.suffix in (".yaml", ".yml"):
                yaml.dump(made, copy)
            elif made != given:
                copy.write_text("\n".join(map(json.dumps, made if lines else [made])), encoding="utf-8")
        text = copy.read_text(encoding="utf-8", errors="replace")
        in_cell = name.suffix in (".csv", ".tsv") and CODE_IN_A_CELL.search(text)
        if in_cell or NAMES_CODE.search(text) or CODE_IN_A_TEMPLATE.search(text):
            raise ValueError("it holds code that cannot be left out")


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


def compare(project, config, files):
    """Run both tools on the stand-in, and return promptfoo's rows and settings, then Assay's."""
    kept = project.with_name(f"{project.name}.compared.json")
    with ModelServer() as server, tempfile.TemporaryDirectory() as scratch:
        server.respond, origin = respond, server.url.removesuffix("/v1")
        variables = {name: value.replace("http://127.0.0.1:9", origin) for name, value in placeholders(config).items()}
        variables |= NO_SIGN_IN | {"OLLAMA_BASE_URL": origin}
        os.environ.update(variables | parity.environment(server), no_proxy="127.0.0.1")
        copy_pointed(project, files, Path(scratch), origin)
        folder = Path(scratch, config.parent.relative_to(project))
        if not kept.exists():
            try:
                theirs = {"rows": parity.in_promptfoo(folder, server, variables), "sent": settings_sent(server)}
            except (RuntimeError, OSError) as error:
                theirs = {"rows": [], "error": str(error)[-600:]}
            kept.write_text(json.dumps(theirs), encoding="utf-8")
        server.calls.clear()
        theirs = json.loads(kept.read_text(encoding="utf-8"))
        if not any(row["answer"] is not None for row in theirs["rows"]):
            return theirs, None
        return theirs, {"rows": parity.in_assay(folder, named=True), "sent": settings_sent(server)}


def tally(theirs, ours):
    counts = Counter({"configs compared": 1})
    for one, other in zip(ours["rows"], theirs["rows"], strict=True):
        # promptfoo has no result for an assertion where the provider failed.
        named = list(zip(one["assertions"], other["assertions"], one["kinds"], strict=False))
        marks = [(ours, theirs) for ours, theirs, kind in named if kind != "left-out" and kind not in APART]
        counts.update(f"apart: {kind}" for _, _, kind in named if kind == "left-out" or kind in APART)
        counts.update(answers=1, assertions=len(marks), failing=sum(not mark for _, mark in marks))
        counts["same answer"] += one["answer"] == other["answer"]
        counts["unknown in Assay"] += sum(a is None for a, _ in marks)
        counts["same result"] += sum(a == b for a, b in marks)
        if (one["answer"] != other["answer"] or any(a != b for a, b in marks)) and counts["shown"] < 1:
            counts["shown"] += 1
            print(*(f"    {row['assertions']} {row['answer']!r:.150}" for row in (one, other)), one["kinds"], sep="\n")
    counts["same settings"] += ours["sent"] == theirs["sent"]
    if ours["sent"] != theirs["sent"]:
        print(f"    Assay sent {ours['sent']!s:.400}\n    promptfoo  {theirs['sent']!s:.400}")
    del counts["shown"]
    return counts


def measure(project):
    configs = (path for name in CONFIG_NAMES for path in project.rglob(name))
    config = min(configs, key=lambda path: len(path.parts))
    accepted = validation(project, config)["accepted"] if "--validate" in sys.argv else None
    seen = watch(project)
    why, notices = load(config)
    outcome = "refused" if why else "loads with stubs" if seen.stubbed else "loads"
    theirs = {True: "promptfoo accepts", False: "promptfoo rejects", None: "promptfoo not asked"}[accepted]
    if accepted and re.search("No file matches|No such file|not found", why or ""):
        theirs = "promptfoo accepts it, but a file is missing"
    limits = [words for words in ("cannot be sent", "'cost' will be unknown", "are unknown") if words in notices]
    print(f"{project.name}: {outcome}; {theirs}", *limits, sep="; ", flush=True)
    for line in why.splitlines()[1:-1][:4] or [why] if why else ():
        print(f"  {line[:230]}")
    counts = Counter({"configs": 1, outcome: 1, theirs: 1, f"{theirs}: {outcome}": 1})
    counts["of those that load, some results will be unknown"] += bool(limits)
    if "--compare" in sys.argv and outcome == "loads":
        try:
            theirs, ours = compare(project, config, set(seen.files))
            if not ours:
                print(f"    promptfoo gives no answer: {theirs.get('error', '')[-200:]!r}")
            counts.update(tally(theirs, ours) if ours else {"no answer in promptfoo": 1})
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
