"""Chinese uses one term for one thing, also where the command-line library speaks."""

import re

import pytest

from assay.records.messages import chinese_catalog

# Each term that the messages use, with its synonyms that they do not.
TERMS = {
    "不通过": "未通过|不合格回答",
    "操作记录": "审计日志",
    "配置档": "层级",
    "门槛": "阈值",
    "仲裁员": "仲裁人",
    "段落": "片段",
    "目录": "文件夹",
    "等级": "档位",
    "裁判": "评委|评审(?!团)",
    "回答": "(?<!参考)答案",
}


@pytest.mark.parametrize(("term", "synonyms"), TERMS.items())
def test_one_term_for_one_thing(term, synonyms):
    assert [text for text in chinese_catalog().values() if re.search(synonyms, text)] == [], f"Write {term}."


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --limit x", "错误：'--limit' 的值无效：'x' 不是整数。"),
        ("review export", "错误：缺少参数 'DIR'。"),
        ("rnu", "错误：没有 'rnu' 这个命令。"),
    ],
)
def test_a_wrong_command_line_is_explained_in_chinese(cli, monkeypatch, words, said):
    monkeypatch.setenv("ASSAY_LANG", "zh")
    done = cli(*words.split())
    assert (done.code, said in done.err, done.err.startswith("用法：")) == (2, True, True)


def test_help_has_no_english_headings(cli):
    shown = cli("label", "export", "--lang", "zh", "--help").out
    assert "选项：" in shown
    assert not re.search("Usage|Arguments|Options|required|default|Show this", shown)


def test_a_role_can_be_given_and_is_listed_in_chinese(cli, tmp_path):
    options = ("--store", tmp_path / "store.db")
    assert cli("users", "add", "li", "--role", "标注员", *options).code == 0
    assert "labeller" in cli("users", "list", *options).out
    assert "标注员" in cli("users", "list", "--lang", "zh", *options).out
