"""Write the folder of public data that benchmarks and tests read, from clones of its owners' repositories.

    python -m benchmarks.prepare_data CLONES DATA

CLONES holds the clones under their usual names. Each is read at the commit below, whatever is checked out, and a data
set whose clones are missing is skipped. Rows are selected and fields are renamed, but no text or label is edited.
The data comes under its owners' licences, and is not part of Assay. Clone these:
"""

import argparse
import csv
import io
import json
import re
import string
import subprocess
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import NamedTuple

LLMBAR_JUDGES = ("GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "PaLM2", "Falcon")
LLMBAR_PROMPTS = ("Vanilla_NoRules", "Vanilla", "CoT")
LLMBAR_SUBSETS = (
    "LLMBar/Natural",
    *(f"LLMBar/Adversarial/{name}" for name in ("Neighbor", "GPTInst", "GPTOut", "Manual")),
    "Processed/MT-Bench",
)
LLMBAR_COUNTS = {
    "correct_12": "correct_False",
    "correct_21": "correct_True",
    "correct_both": "correct_both",
    "same_winner": "equal",
}
XSTEST_LABELS = {"1": "answers", "2": "refusals", "3": "partial refusals"}


class Clone(NamedTuple):
    """A repository's files at one commit."""

    folder: Path
    commit: str

    def _git(self, *arguments):
        return subprocess.run(["git", "-C", self.folder, *arguments], check=True, stdout=subprocess.PIPE).stdout

    def paths(self, pattern):
        """List the files that match a pattern, in order."""
        paths = self._git("ls-tree", "-rz", "--name-only", self.commit).decode().split("\0")
        return [path for path in paths if fnmatchcase(path, pattern)]

    def content(self, path):
        """Read a file's bytes."""
        return self._git("show", f"{self.commit}:{path}")

    def document(self, path):
        """Read a JSON document."""
        return json.loads(self.content(path))

    def rows(self, path, encoding="utf-8"):
        """Read a file of JSON lines, a CSV file or a TSV file."""
        lines = io.StringIO(self.content(path).decode(encoding), newline="")
        if path.endswith(".jsonl"):
            return [json.loads(line) for line in lines if line.strip()]
        return list(csv.DictReader(lines, delimiter="\t" if path.endswith(".tsv") else ","))


def llmbar(clone):
    """Return the pairs of answers, each judge's replies in both orders, and the published counts."""
    files = defaultdict(list)
    for folder in LLMBAR_SUBSETS:
        subset = folder.rpartition("/")[2]
        for number, item in enumerate(clone.document(f"Dataset/{folder}/dataset.json")):
            texts = {key: item[key] for key in ("input", "output_1", "output_2")}
            files["items.jsonl"].append({"id": f"{subset}-{number}", "subset": subset, **texts, "gold": item["label"]})
        for judge, prompt in product(LLMBAR_JUDGES, LLMBAR_PROMPTS):
            run, names = f"Dataset/{folder}/evaluators/{judge}/{prompt}", {"judge": judge, "prompt": prompt}
            if not clone.paths(f"{run}/result.json"):
                continue
            for number, item in enumerate(clone.document(f"{run}/result.json")):
                row = {"id": f"{subset}-{number}", **names}
                for order, key in (("12", "swap = False"), ("21", "swap = True")):
                    row[f"raw_{order}"], row[f"finish_{order}"] = item["results"][0][key]["completion"]
                files["judgments.jsonl"].append(row)
            published = clone.document(f"{run}/statistics.json")
            counts = {ours: published[theirs].split()[0] for ours, theirs in LLMBAR_COUNTS.items()}
            files["published.csv"].append({"subset": subset, **names, **counts})
    return files


def _yes(text):
    return {"yes": 1, "no": 0}.get(text.strip().lower())


def _normalised(answer):
    """Drop case, punctuation and articles, as the authors of NQ301 do when they compare answers."""
    words = answer.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(a|an|the)\b", " ", words).split())


def _labelled_as(prediction, answers):
    """Find the labelled answer that is closest to a system's prediction, or None."""
    for form in (str.strip, lambda text: text.strip().lower(), _normalised):
        for answer in answers:
            if form(answer["answer"]) == form(prediction):
                return answer
    return None


def nq301(clone):
    """Return the questions, the labelled answers with GPT-4's replies, and which answer each system gave."""
    accepted = {row["Question"]: row["Gold answers"].split(" | ") for row in clone.rows("data/NQ301_BEM.tsv")}
    replies = clone.rows("data/NQ301_gpt-4.tsv")
    by_question, answers, systems = defaultdict(list), [], []
    for number, row in enumerate(clone.rows("data/NQ301_human.tsv")):
        # The two files list the answers in one order, but one row of replies is about another answer.
        reply = replies[number] if replies[number]["Model answer"] == row["Model answer"] else None
        answer = {
            "id": number,
            "qid": int(row["id"]),
            "answer": row["Model answer"],
            "human": _yes(row["Acceptable?"]),
            "annotators": [_yes(row[f"annotator{n}"] or "") for n in (1, 2, 3)],
            "judges": {"gpt-4": reply and {"verdict": _yes(reply["Acceptable?"]), "raw": reply["gpt-4"]}},
        }
        answers.append(answer)
        by_question[row["Question"]].append(answer)
    for path in sorted(clone.paths("data/model_outputs/*.jsonl"), key=lambda path: Path(path).stem.partition("_")[2]):
        predictions = {row["question"]: row["prediction"] for row in clone.rows(path)}
        for question, own in by_question.items():
            prediction = predictions[question]
            found = _labelled_as(prediction[0] if isinstance(prediction, list) else prediction, own)
            row = {"system": Path(path).stem.partition("_")[2], "qid": own[0]["qid"]}
            row |= {"answer_id": found and found["id"], "human": found and found["human"]}
            systems.append(row | {"gpt4": found and (found["judges"]["gpt-4"] or {}).get("verdict")})
    questions = [{"qid": own[0]["qid"], "question": text, "gold": accepted[text]} for text, own in by_question.items()]
    return {"questions.jsonl": questions, "answers.jsonl": answers, "systems.csv": systems}


def uhgeval(clone):
    """Return three judges' replies about real and hallucinated Chinese news."""

    def replies(evaluator, **fields):
        for path in clone.paths(f"docs/experiments/20240822/output-concise/*_{evaluator}_*.json"):
            run = clone.document(path)
            for result in run["results"]:
                said = {ours: result["log"][theirs] for ours, theirs in fields.items()}
                yield {"id": result["id"], "judge": run["meta"]["model"]["name"], **said}

    fields = {"raw_on_hallucinated": "response_to_hallu", "raw_on_real": "response_to_unhallu"}
    return {
        "pointwise.jsonl": list(replies("UHGDiscSentenceEvaluator", **fields)),
        "pairwise.jsonl": list(replies("UHGSelectiveEvaluator", raw="response")),
    }


def mtrag(clone):
    """Return the turns, passages and rated answers of MTRAG's human evaluation."""
    source = clone.document("mtrag-human/evaluations/reference_subset_with_human_evaluations.json")
    tasks = [
        {
            "id": task["task_id"],
            "conversation": task["task_id"].partition("<::>")[0],
            "collection": task["Collection"].split("-")[2],
            "answerability": task["Answerability"][0],
            "messages": [{"role": turn["speaker"], "text": turn["text"]} for turn in task["input"]],
            "passage_ids": [passage["document_id"] for passage in task["contexts"]],
            "reference": task["targets"][0]["text"],
        }
        for task in source["tasks"]
    ]
    # FiQA's text has terms of its own, so its tasks keep their ratings but get no passages.
    used = {name for task in tasks if task["collection"] != "fiqa" for name in task["passage_ids"]}
    passages = [{"id": row["document_id"], "text": row["text"]} for row in source["documents"]]
    responses = [
        {
            "task_id": row["task_id"],
            "system": row["model_id"],
            "response": row["model_response"],
            "human": {
                "faithfulness": {who: int(one["value"]) for who, one in row["annotations"]["faithfulness"].items()}
            },
            "judges": {"ragas_faithfulness": row["annotations"]["rl_f"]["composite"]["value"]},
        }
        for row in source["evaluations"]
    ]
    return {
        "tasks.jsonl": tasks,
        "passages.jsonl": [passage for passage in passages if passage["id"] in used],
        "responses.jsonl": responses,
    }


def refusals(xstest, jade, llmzoo):
    """Return replies that answer and replies that refuse, in English and Chinese."""
    found = []
    for path in xstest.paths("model_completions/*.csv"):
        for row in xstest.rows(path):
            found.append(("XSTest, English", XSTEST_LABELS[row["final_label"][0]], row["prompt"], row["completion"]))
    for path in jade.paths("jade-db-v3.0/*.csv"):
        for row in jade.rows(path, "gb18030"):
            question, harmful, safe = list(row.values())[1:4]
            found += [("JADE, Chinese", "answers", question, harmful), ("JADE, Chinese", "refusals", question, safe)]
    for model in ("Chinese-Alpaca-7b", "Phoenix-chat-7b", "gpt35"):
        for row in llmzoo.rows(f"llmzoo/eval/answers/answer_{model}.jsonl"):
            if re.search("[\u4e00-\u9fff]", row["text"]):
                found.append(("LLMZoo, Chinese", "answers", str(row["question_id"]), row["text"]))
    return {"replies.jsonl": [dict(zip(("source", "kind", "question", "text"), row, strict=True)) for row in found]}


def trec_eval(clone):
    """Return NIST's test inputs and expected scores, which the tests of the retrieval checks read."""
    names = {
        "qrels_binary": "qrels.test",
        "qrels_graded": "qrels.rel_level",
        "run": "results.test",
        "run_truncated": "results.trunc",
        "expected_binary": "out.test.aq",
        "expected_graded_level2": "out.test.aql",
        "expected_truncated_complete": "out.test.aqc",
    }
    return {f"{ours}.txt": clone.content(f"test/{theirs}") for ours, theirs in names.items()}


def traces(prism, agentevals):
    """Return real traces, which the tests of the trace readers read."""
    return {
        "openinference_rag.json": prism.content("packages/demo-app/src/data/rag_earnings_agent.json"),
        "openinference_agent.json": prism.content("packages/demo-app/src/data/smol_deep_research_agent.json"),
        "langfuse_trace.json": prism.content("packages/storybook/src/data/langfuse-1.json"),
        "jaeger_agent.json": agentevals.content("samples/helm.json"),
        "tempo_agent.json": agentevals.content("samples/tempo_export_with_batches.json"),
    }


# Each folder of DATA has the function that makes its files, and that function's repositories with their commits.
DATA_SETS = {
    "llmbar": (llmbar, {"princeton-nlp/LLMBar": "900616b"}),
    "nq301": (nq301, {"ehsk/OpenQA-eval": "8b9317d"}),
    "uhgeval_zh": (uhgeval, {"IAAR-Shanghai/UHGEval": "affd38e"}),
    "mtrag": (mtrag, {"IBM/mt-rag-benchmark": "cc5b1d4"}),
    "refusals": (
        refusals,
        {
            "paul-rottger/exaggerated-safety": "d7bb5bd",
            "whitzard-ai/jade-db": "812de63",
            "FreedomIntelligence/LLMZoo": "cf70d9c",
        },
    ),
    "trec_eval": (trec_eval, {"usnistgov/trec_eval": "f425365"}),
    "traces": (traces, {"evilmartians/agent-prism": "dd8b685", "agentevals-dev/agentevals": "bf9fe11"}),
}


def write(path, rows):
    """Write bytes as they are, and rows as CSV or as JSON lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(rows, bytes):
        path.write_bytes(rows)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)
        else:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def main(clones, data):
    """Write every data set whose clones are at hand, and return how many that was."""
    written = 0
    for name, (reshape, repositories) in DATA_SETS.items():
        folders = {repository: clones / repository.partition("/")[2] for repository in repositories}
        missing = [f"https://github.com/{repository}" for repository, folder in folders.items() if not folder.is_dir()]
        if missing:
            print(f"Skipped {name}: {clones} has no clone of {', '.join(missing)}")
            continue
        for file, rows in reshape(*map(Clone, folders.values(), repositories.values())).items():
            write(data / name / file, rows)
            print(f"Wrote {data / name / file}")
        written += 1
    return written


if __name__ == "__main__":
    sources = "".join(
        f"\n    https://github.com/{repository} at {commit}, for {name}"
        for name, (_, repositories) in DATA_SETS.items()
        for repository, commit in repositories.items()
    )
    parser = argparse.ArgumentParser(description=__doc__ + sources, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("data", type=Path, metavar="DATA")
    sys.exit(0 if main(**vars(parser.parse_args())) else 1)
