"""A scripted model for tuning. Its verdicts follow the guidelines in its prompt, and its proposals follow the cases."""

import json
import re
from collections import Counter

_SECTION = re.compile(r"<<<(\w+) \w+>>>\n(.*?)\n<<<end", re.S)


def model(prompt):
    sections = dict(_SECTION.findall(prompt))
    return _propose(sections) if "judge" in sections else _judge(prompt.partition("\n<<<")[0], sections)


def _judge(instructions, sections):
    """Fail what is rude, and what has a word that the instructions forbid."""
    forbidden = ["rude", *re.findall(r"says '(\w+)' fails", instructions)]
    fails = {name: any(word in text for word in forbidden) for name, text in sections.items()}
    if "answer" in sections:
        label = "fail" if fails["answer"] else "pass"
    else:
        label = "tie" if fails["first"] == fails["second"] else "second" if fails["first"] else "first"
    rule = re.search(r"Rules:\n- (\S+):|$", instructions)[1]
    return json.dumps({"reason": "As instructed.", "rule": rule or "", "label": label})


def _propose(sections):
    """Forbid the words that only the answers which people failed have. The first candidate also quotes a case."""
    texts = {"pass": [], "fail": []}
    for name, said in sections.items():
        if name.endswith("_people"):
            case, label = name.removesuffix("people"), said.partition(".")[0]
            if label in texts:
                texts[label].append(sections[f"{case}answer"])
            else:
                texts["pass"].append(sections[case + label])
                texts["fail"].append(sections[case + ("first" if label == "second" else "second")])
    fine = {"rude", *re.findall(r"[a-z]+", " ".join(texts["pass"]))}
    words = Counter(word for text in texts["fail"] for word in re.findall(r"[a-z]+", text) if word not in fine)
    guidelines = [f"An answer that says '{word}' fails." for word, _ in words.most_common(4)]
    narrow = {"guidelines": [f"Fail this: {texts['fail'][0]}", *guidelines[:1]], "examples": []}
    examples = [{"answer": "It will maybe snow.", "label": "fail", "reason": "A guess: # not a fact"}]
    return json.dumps({"candidates": [narrow, {"guidelines": guidelines, "examples": examples}]})


def answer(number, fault=""):
    return " ".join(f"your parcel {number} will {fault} reach the depot on day {number % 7}".split())


def labelled(count=50, start=0):
    """Half of the answers fail, for three reasons, of which the model knows only one."""
    faults = ["", "maybe", "", "guaranteed", "", "maybe", "", "guaranteed", "", "rude"]
    return [
        {
            "id": f"g{number}",
            "input": f"Where is order {number}?",
            "answer": answer(number, faults[number % 10]),
            "label": "fail" if faults[number % 10] else "pass",
            "reason": f"REASON {faults[number % 10]}",
        }
        for number in range(start, start + count)
    ]
