from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.checks.apply import guarded
from assay.checks.registry import find_check
from assay.records.rows import Case, Passage, Prediction
from assay.records.text import fold
from assay.records.text.numbers import sole_number


def result(name, answer, case=None, **options):
    found = guarded(find_check(name)(**options))(Case("q", **(case or {})), Prediction("q", answer))
    return found.unknown or found.score


def grounded(answer, evidence):
    return result("grounded_numbers", answer, {"contexts": (Passage("doc", evidence),)})


def pairs(table):
    rows = [line.strip().split(" | ") for line in table.strip().splitlines()]
    return [(fact, answer) for fact, *answers in rows for answer in answers]


NOT_STATED = pairs("""
    5 | It is -5. | It is −5 | .5 kg | 5e-3 | 0.5 | 5.5 | 15 | 5,000 | 5万 | 5 million | 5k | $5m | A5 | v5.1 | 1.5.2
    5 | minus 5 | 负5 | 零下5度 | -$5 | 5:30 | 9:05 | 5/8 | 2^5 | 5² | 2026-05-05 | twenty-five | 5½ | 5 1/2 | 十五天
    -5 | 3-5 days | 5 | X-5 | 3天-5天 | -50 | -5.5
    2 | Add 1/2 cup. | 两个半小时 | two and a half | two thirds | 二分之一 | H2O
    102 | 10² metres
    31 | 3½ cups
    5度 | 今天是-5度。 | 零下五度 | 二十五度
    三天 | 需要十三天。 | 两三天 | 13天 | 三天半 | 一百零三天
    五折 | 八五折
    十天 | 几十天 | 数十天
    1000000 | half a million
    20 | twenty-first | 20 000
    0.48 | 12/25
    三楼 | 十三楼
    三十 | 三十五天 | 三十万
    1 | one of them | 一般来说 | 这是一个问题 | someone
    10 | 十分方便 | often | 2026-10-01
    ten | often | tent
    3.1 | Python 3.10 | 3.1.4 | 3.14
    3.10 | version 3.1
    7 | agent 007 | 24/7
    A7 | BA7 | A70 | A7B
    5 g | 5 GB | 15 g
    5% | 0.5% | 5 | 百分之十五 | -5%
    9:00 | 9 days | 19:00 | 9 pm
    1000 | 1,000,000 | 1,000.5 | 1，000
    October 1 | October 10 | 2026-01-10
    12345678901234567890123456789012 | 12345678901234567890123456789013
""")
STATED = pairs("""
    5 | It is 5. | 5.0 | ５ | five | 五天 | $5 | USD5 | 5kg | 5% | 3-5 days | - 5 items | +5 | Wait...5 | (5) | 1,5,7
    -5 | −5 | minus five | 零下5度 | 负五度 | -$5 | (-5.0) | 气温-5度
    3.0 | 3 | It is 3.
    0.5 | .5 | 1/2 | ½ | 5e-1 | 二分之一 | 0.50 | one half
    3.5 | 3½ | 3 1/2 | three point five | 三点五 | three and a half
    1500 | 1,500 | 1.5k | 一千五 | 1千5 | 1.5e3 | 1.5×10³ | fifteen hundred | １，５００ | 壹仟伍佰元
    35000 | 3.5 万 | 三万五千 | 3万5千 | 3萬5000
    120000000 | 1.2亿 | 一亿两千万 | 120 million | $120M
    100000 | 1,00,000 | a hundred thousand
    2天 | 两天 | 2 天 | 兩天
    十三天 | 13天 | 需要十三天
    1 year | one year
    1 | one year | One. | 一年
    30 days | thirty days | **30** days | 30days
    5% | 5 percent | 百分之五 | 5.0 % | 百分之5
    3-5 days | 3 to 5 days | 3–5 days | three to five days
    3-5天 | 三到五天 | 3至5天 | 3～5天
    3.10 | Python 3.10 | $3.1
    2026-10-01 | October 1, 2026 | 2026年10月1日 | 2026/10/1 | 2026-10-01T09:00
    2026 | 2026-10-01 | 二〇二六年
    15号 | 3月15号
    14:30 | 2:30 pm | 下午两点半 | 14:30:00
    9:00 | 09:00-18:00 | 9am | 9点
    400-123-4567 | Call 400-123-4567.
    500000 | half a million | 500 000
    85折 | 八五折
    3天 | 统一三天发货 | 周五三天后
    一般 | 一般来说
    统一 | 统一三天发货
    A7 | order a7.
""")


@pytest.mark.parametrize(("fact", "answer"), NOT_STATED)
def test_a_part_of_a_number_or_another_value_is_not_the_fact(fact, answer):
    assert result("must_contain", answer, {"must_contain": (fact,)}) == 0
    assert result("exact_match", answer, {"ground_truth": fact}) == 0
    assert result("equals", answer, value=fact) == 0


@pytest.mark.parametrize(("fact", "answer"), STATED)
def test_a_number_counts_in_any_form(fact, answer):
    assert result("contains", answer, value=fact) == 1
    assert result("not_contains", answer, value=fact) == 0


@pytest.mark.parametrize(
    ("answer", "evidence", "score"),
    [
        ("两三天", "30天", 0),
        ("两三天", "约两三天", 1),
        ("5 days", "It is free. " * 20 + "It opens Oct. 5. It is 5 hours.", 0),
        ("2 cups", "1/2 cup", 0),
        ("0.5 cup", "½ cup", 1),
        ("102 m", "10² m", 0),
        ("100 days", "the A100", 0),
        ("the B100", "the A100", 0),
        ("the iPhone 15", "the iPhone15", 1),
        ("the iPhone15", "the iPhone 15", 1),
        ("Python 3.1", "Python 3.10", 0),
        ("3.10", "Python 3.10", 1),
        ("version 3.10", "3.10 is out", 1),
        ("at 9:30", "9 days or 30 days", 0),
        ("at 6 pm", "until 18:00", 1),
        ("at 6 pm", "from 6 am", 0),
        ("call 400-4567-123", "call 400-123-4567", 0),
        ("call 400 123 4567", "call 400-123-4567", 1),
    ],
)
def test_evidence_is_read_the_same_way(answer, evidence, score):
    assert grounded(answer, evidence) == score


def in_chinese(number):
    for scale, name in ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= scale:
            high, low = divmod(number, scale)
            return in_chinese(high) + name + ("零" if 0 < low < scale // 10 else "") + (in_chinese(low) if low else "")
    return "零一二三四五六七八九"[number]


def forms(number):
    wide = str(number).translate({48 + digit: 0xFF10 + digit for digit in range(10)})
    scaled = f"{Decimal(number) / 10000:f}万"
    return [str(number), f"{number:,}", f"{number}.00", f"{Decimal(number):e}", wide, scaled, in_chinese(number)]


@given(st.integers(2, 10**11), st.integers(2, 10**11), st.data())
def test_two_forms_match_exactly_when_their_values_are_equal(one, other, data):
    fact = data.draw(st.sampled_from(forms(one)))
    assert sole_number(fact) == one
    for value in (one, other, one * 10, int(f"1{one}")):
        amount = data.draw(st.sampled_from(forms(value))) + "元"
        assert result("contains", f"共计{amount}。", value=f"{fact}元") == (value == one)
        assert result("exact_match", amount, {"ground_truth": f"{fact}元"}) == (value == one)
        assert result("token_f1", amount, {"ground_truth": f"{fact}元"}) == (1 if value == one else 0.5)
        assert grounded(f"共计{amount}。", f"{fact}元") == (value == one)
        assert result("contains", f"余额为负{amount}。", value=f"{fact}元") == 0


PIECES = [
    *"0159一两十百千万亿零点半个分之负月日天 .,-/:^²½ekx$%٣",
    "one ",
    "point ",
    "hundred ",
    "a ",
    "May ",
    "pm",
    "下午",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip)


@given(TEXTS, TEXTS)
def test_any_text_states_itself_and_a_ban_covers_every_substring(text, other):
    assert result("contains", text, value=text) == grounded(text, text) == 1
    assert {result("contains", other, value=text), grounded(other, text)} <= {0, 1}
    if fold(text) in fold(other + text + other):
        assert result("not_contains", other + text + other, value=text) == 0
