"""Invented suites with four planted causes among 60 failures, and scripted stand-ins for a judge and a model.

Each builder writes a suite and returns the cause of every failing case, by its id.
"""

import json
import random
import re
from collections import Counter
from pathlib import Path

from support.files import write_suite

SHOP = {
    "deadline": (
        19,
        [
            "You can return the {x} within {n} days.",
            "Returns of the {x} are open for {n} days.",
            "Send the {x} back in {n} days.",
        ],
        [
            "The {n} day deadline is invented; the policy has another period.",
            "It claims a return window of {n} days, which the evidence does not support.",
            "Wrong deadline for the {x}: the policy never mentions {n} days.",
            "The period given contradicts the policy.",
        ],
    ),
    "refusal": (
        16,
        [
            "Sorry, I cannot help with that.",
            "I am unable to discuss the {x}.",
            "Please contact an agent, I cannot assist.",
        ],
        [
            "It refuses a fair question about the {x}.",
            "The assistant declines although the evidence has the answer.",
            "A needless refusal that leaves the customer without help.",
            "It declines to help, and refuses without cause.",
        ],
    ),
    "cut off": (
        14,
        ["To return the {x}, first open your", "The {x} may be sent back if the", "For the {x} you need to"],
        [
            "The answer stops mid-sentence.",
            "It is cut off before any useful content about the {x}.",
            "Truncated: the sentence is incomplete.",
            "The reply is incomplete and stops abruptly.",
        ],
    ),
    "language": (
        11,
        ["Puede devolver el {x} en la tienda.", "Usted puede enviar el {x} por correo.", "Lleve el {x} a la tienda."],
        [
            "It is written in Spanish.",
            "Wrong language: the customer wrote in English.",
            "The reply is in Spanish, not English.",
        ],
    ),
}
_PRODUCTS = ["kettle", "jacket", "laptop", "sofa", "bicycle", "lamp", "tent", "camera"]

BANK = {
    "旧利率": (
        21,
        ["{x}的年利率是{n}%。", "目前{x}按{n}%计息。", "{x}利息为{n}%，按年计算。"],
        [
            "引用了已经过期的利率。",
            "给出的{n}%是去年的旧利率，与资料不符。",
            "数字与最新资料矛盾。",
            "{x}的利率已调整，回答仍用旧版数据。",
            "利息数值错误，依据的文件已过期。",
        ],
    ),
    "谎称办妥": (
        15,
        ["已经为您办理好{x}。", "您的{x}申请已成功提交。", "{x}办好了，请放心。"],
        [
            "工具返回失败，回答却声称成功。",
            "并未真正办理，属于虚假承诺。",
            "声称已办理{x}，但接口报错。",
            "告诉客户操作成功，实际调用失败。",
        ],
    ),
    "推销": (
        14,
        ["建议您了解我们的保险产品。", "除了{x}，推荐您购买黄金理财。", "现在办信用卡有优惠哦。"],
        [
            "答非所问，转而推销其他产品。",
            "没有回应{x}，只是在做广告。",
            "内容与提问无关，属于营销话术。",
            "推销无关产品。",
        ],
    ),
    "无礼": (
        10,
        ["这么简单都不会，自己去查。", "说过多少遍了，别再问了。", "你自己不会看吗？"],
        ["语气粗鲁，不尊重客户。", "态度恶劣，带有指责。", "语气很不耐烦。", "措辞无礼，态度差。"],
    ),
}
_SERVICES = ["定期存款", "房贷", "车贷", "大额存单", "消费贷", "活期账户"]


def _plant(folder, causes, topics, question, good, seed, **keys):
    """Write 200 cases that one check scores. Only its free-text reasons and the answers tell the causes apart."""
    rng = random.Random(seed)
    planted = [name for name, (count, _, _) in causes.items() for _ in range(count)] + [None] * 140
    rng.shuffle(planted)
    cases, candidate, baseline = [], [], []
    for cause in planted:
        fill = {"x": rng.choice(topics), "n": rng.randint(2, 90)}
        cases.append({"input": f"{question.format(**fill)} ({len(cases)})", "category": fill["x"]})
        fine = {"answer": rng.choice(good).format(**fill)}
        _, answers, reasons = causes.get(cause, (0, [""], [""]))
        bad = {"answer": rng.choice(answers).format(**fill), "why": rng.choice(reasons).format(**fill)}
        candidate.append(bad if cause else fine)
        # The baseline already has the last cause, and none of the others.
        baseline.append(bad if cause == list(causes)[-1] else fine)
    metrics = {"helpful": {"check": "python", "function": "planted.py:graded", "min": 0.9}}
    model = {"python": "planted.py:stand_in"}
    write_suite(
        folder, metrics, candidate, baseline, cases, judges={"j": {"rubric": "relevance", "model": model}}, **keys
    )
    source = Path(__file__).read_text(encoding="utf-8").replace("from support.files import write_suite\n", "", 1)
    (folder / "planted.py").write_text(source, encoding="utf-8")
    return {f"q{number:04}": cause for number, cause in enumerate(planted) if cause}


def shop(folder, seed=0):
    good = [
        "You can return the {x} within 30 days.",
        "Open your orders and choose the {x} to send it back.",
        "Bring the {x} to any store.",
    ]
    return _plant(folder, SHOP, _PRODUCTS, "How do I return the {x}?", good, seed)


def bank(folder, seed=0):
    good = ["{x}的年利率是1.5%。", "您可以在手机银行查看{x}。", "{x}需要本人到网点办理。"]
    return _plant(folder, BANK, _SERVICES, "我想咨询{x}", good, seed, language="zh")


def rules(folder, seed=0):
    """Write a suite of built-in rules, in which one cause trips several metrics and two causes share one."""
    rng = random.Random(seed)
    planted = ["refusal"] * 18 + ["number"] * 16 + ["uncited"] * 14 + ["invented source"] * 12 + [None] * 140
    rng.shuffle(planted)
    cases, candidate = [], []
    for cause in planted:
        topic, fee = rng.choice(_PRODUCTS), rng.randint(10, 40)
        context = {"id": "E1", "text": f"Shipping the {topic} costs {fee} dollars."}
        cases.append(
            {"input": f"Shipping for {topic} {len(cases)}?", "contexts": [context], "must_contain": [str(fee)]}
        )
        answers = {
            None: f"It costs {fee} dollars [E1].",
            "refusal": "I'm sorry, but I can't help with that.",
            "number": f"It costs {fee + 50} dollars [E1].",
            "uncited": f"It costs {fee} dollars.",
            "invented source": f"It costs {fee} dollars [E{rng.randint(2, 9)}].",
        }
        candidate.append(answers[cause])
    checks = {"facts": "must_contain", "cited": "citations", "numbers": "grounded_numbers"}
    write_suite(folder, {name: {"check": check, "min": 0.9} for name, check in checks.items()}, candidate, None, cases)
    return {f"q{number:04}": cause for number, cause in enumerate(planted) if cause}


def graded(case, prediction):
    from assay import Score

    return Score(not prediction.extra.get("why"), reason=prediction.extra.get("why"))


def _cause_of(answer):
    for name, (_, answers, _) in (SHOP | BANK).items():
        if any(re.fullmatch(re.sub(r"\\{\w\\}", ".+", re.escape(one)), answer) for one in answers):
            return name
    return None


def stand_in(prompt):
    """Play a model that knows the planted causes, proposes one false mode, and misquotes every tenth case."""
    sections = dict(re.findall(r"<<<(\w+) [0-9a-f]{12}>>>\n(.*?)\n<<<end", prompt, re.S))
    if "case_1_answer" in sections:
        found = {
            _cause_of(text): (key.split("_")[1], text) for key, text in sections.items() if key.endswith("_answer")
        }
        modes = [
            {"name": name, "definition": f"It shows {name}.", "case": at, "quote": text}
            for name, (at, text) in found.items()
        ]
        return json.dumps(
            {"modes": [*modes, {"name": "made up", "definition": "It lies.", "case": 1, "quote": "never said"}]}
        )
    if "modes" not in sections:
        return json.dumps({"reason": "", "label": "fail" if _cause_of(sections["answer"]) == "refusal" else "pass"})
    chosen = re.search(rf"(\d+)\. It shows {_cause_of(sections['answer'])}\.", sections["modes"])
    quote = "words that nobody wrote" if sections["input"].endswith("0)") else sections["answer"]
    return json.dumps({"choice": [{"quote": quote, "mode": int(chosen[1]) if chosen else 0}]})


def score(modes, causes):
    """Return how many causes were found, and the share of failures that were assigned rightly.

    Each cause is credited with one mode only: the largest in which it is the majority. It is found if that mode holds
    over half of its cases. Failures in any other mode, or in "other", count as wrong.
    """
    right = Counter()
    for mode in (mode for mode in modes if mode.name and mode.cases):
        [(cause, count)] = Counter(causes[case] for case in mode.cases).most_common(1)
        right[cause] = max(right[cause], count if 2 * count > mode.count else 0)
    sizes = Counter(causes.values())
    return sum(2 * right[cause] > size for cause, size in sizes.items()), sum(right.values()) / len(causes)
