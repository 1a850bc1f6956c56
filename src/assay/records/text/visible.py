"""The part of an answer that a customer would read, without a model's reasoning, hidden text or Markdown."""

import html
import re
from contextlib import AbstractContextManager
from contextvars import ContextVar

import msgspec

from assay.records.context import holding
from assay.records.lazy_patterns import lazy_pattern

# Joiners and direction marks stay, since they shape emoji and Persian or Arabic text. So do the tags in a flag emoji.
_UNSEEN = lazy_pattern(
    r"(\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f)|[\u00ad\u180e\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]"
)
_MAY_BE_UNSEEN = lazy_pattern(r"[\u00ad\u180e\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
_BLANK = lazy_pattern(
    r"[\s\x00-\x1f\x7f\u034f\u061c\u115f\u1160\u200c-\u200f\u202a-\u202e\u2066-\u2069\u2800\u3164\ufe00-\ufe0f\uffa0]*"
)
_NAME = (
    r"(?:\w{1,12}:)?(?:think|thinking|thoughts?|reasoning|reflection|scratch_?pad|inner_monologue|chain_of_thought"
    r"|analysis|tool_call|function_calls|思考|思考过程)"
)
# These patterns are compiled on first use, since most answers hold no markup.
_OPEN = (
    rf"<{_NAME}(?:\s[^<>]{{0,200}})?(?<!/)>|◁think▷|\[think\]|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel>thought"
)
_CLOSE = rf"<\\?/{_NAME}\s*>|◁/think▷|\[/think\]|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
_MARKUP = (
    r"(?im)(?P<code>```(?s:.*?)```|`[^`\n]+`)"
    rf"|(?P<open>{_OPEN})|(?P<close>{_CLOSE})|(?P<comment><!--)|(?P<note>^\[(?://|comment)\]: *(?:#|<>).*)"
    r"|<(?P<element>[a-z]{1,10})(?=\s)[^<>]{0,200}?"
    r"""(?:display: ?none|visibility: ?hidden|\shidden(?=[\s>=])|type=\\?["']reasoning)[^<>]{0,200}>"""
)
_NAMED_AS_A_TAG = (
    r"""(?i)["'”」]? ?(?:(?:and|or|和|与|\.\.\.|…) ?</\w+> ?)?(?:(?:tag|token|element|block)s?\b|标签|标记)"""
)
_CHANNEL = (
    r"(?s)<\|channel\|>\s*(\w+)[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>"
    r"(.*?)(?=<\|(?:end|return|call|start|channel)\|>|\Z)"
)
_JSON_STRING = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_AS_WRITTEN = ContextVar("as_written", default=False)


def visible_text(answer: str) -> str:
    """Return what a customer would read of an answer. An answer that hides nothing comes back unchanged.

    For example, `<think>Is it 30?</think> 7 days.` gives `7 days.` Markup that is quoted as code stays.
    """
    if _AS_WRITTEN.get():
        return answer
    text = answer
    if not text.isascii() and _MAY_BE_UNSEEN.search(text):
        text = _UNSEEN.sub(r"\1", text)
    if "<" in text or "◁" in text or ("[" in text and re.search(r"(?i)\[(?:/?think\]|//\]:|comment\]:)", text)):
        if _is_json(text):
            # Each string is read apart, so that an unclosed tag cannot break the JSON around it.
            return re.sub(_JSON_STRING, lambda string: f'"{_without_markup(string[1])}"', text)
        return _without_markup(_final_channel(text))
    # Some servers drop the special tokens of the harmony format, and leave the names of its channels.
    if text.startswith("analysis") and "assistantfinal" in text:
        return text.rpartition("assistantfinal")[2].strip()
    return text


def reading_as_written(enabled: bool) -> AbstractContextManager[None]:
    """Make `visible_text` hide nothing, to verify a run that was scored that way."""
    return holding(_AS_WRITTEN, enabled)


def reads_as_written() -> bool:
    """Return whether a run is being verified that was scored before answers had a visible part."""
    return _AS_WRITTEN.get()


def is_blank(text: str) -> bool:
    """Return whether the text would show nothing on a screen."""
    return _BLANK.fullmatch(text) is not None


def names_markup(text: str) -> bool:
    """Return whether a text to look for, such as `</think>`, is itself markup that `visible_text` removes."""
    return re.search(rf"(?i){_OPEN}|{_CLOSE}|<!--|<\|channel", text) is not None


def _is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _final_channel(text: str) -> str:
    if "<|channel|>" not in text:
        return text
    return "\n".join(message.strip() for channel, message in re.findall(_CHANNEL, text) if channel == "final")


def _without_markup(text: str) -> str:
    kept: list[str] = []
    start = position = 0
    search, last_comment_end = re.compile(_MARKUP).search, text.rfind("-->")
    while found := search(text, position):
        position, kind = found.end(), found.lastgroup
        if kind == "code" or (kind in ("open", "close") and _is_mentioned(found)):
            continue
        if kind == "comment" and last_comment_end < position and text[: found.start()][-1:] not in ("", "\n"):
            continue
        kept.append(text[start : found.start()])
        if kind == "close":
            # Some chat templates put the opening tag in the prompt, so all that came before was reasoning.
            kept.clear()
        elif kind == "open":
            position = _end_of_block(text, position, _OPEN, _CLOSE)
        elif kind == "element":
            position = _end_of_element(text, position, found["element"])
        elif kind == "comment":
            position = len(text) if last_comment_end < position else text.index("-->", position) + 3
        if not start and not "".join(kept).strip() and _is_json(text[position:]):
            return visible_text(text[position:].strip())
        start = position
    return "".join([*kept, text[start:]]).strip() if start else text


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Return whether a sentence speaks of the tag, as in "the <think> tag"."""
    before = tag.string[max(tag.start() - 2, 0) : tag.start()]
    in_sentence = re.search(r"""\w ?\Z|["'“「]\Z""", before)
    return bool(in_sentence and re.compile(_NAMED_AS_A_TAG).match(tag.string, tag.end()))


def _end_of_element(text: str, position: int, name: str) -> int:
    if name.lower() in ("img", "input", "br", "hr") or text[position - 2] == "/":
        return position
    return _end_of_block(text, position, rf"<{name}\b", rf"<\\?/{name}\s*>")


def _end_of_block(text: str, position: int, opening: str, closing: str) -> int:
    """Find where a block ends, allowing for blocks inside it. One that is never closed runs to the end of the text."""
    depth, end = 1, len(text)
    for tag in re.compile(rf"(?i)({opening})|{closing}").finditer(text, position):
        depth += 1 if tag[1] else -1
        end = end if tag[1] else tag.end()
        if not depth:
            break
    return end


_LINE_MARKS = lazy_pattern(r"^[ \t]*(?:#{1,6}[ \t]+|[-*+•][ \t]+|>[ \t]?|(?:[-*_]{3,}|```\w*)[ \t]*$)", re.M)
_EMPHASIS = lazy_pattern(r"(\*\*|`|~~)(?=\S)([^\n]{1,300}?)(?<=\S)\1")
_NOT_STATED = lazy_pattern(r"~~(?=[^\s~])[^\n~]{1,300}(?<=[^\s~])~~|(?<=\])\([^\s()]{1,2000}\)")
_BOLD = lazy_pattern(r"\*\*(?=\S)([^\n]{1,300}?)(?<=\S)\*\*")
_LIST_NUMBER = lazy_pattern(r"\n[ \t]*(?:\d{1,2}[.)][ \t]+|\d{1,2}[、）]|\d{1,2}\.(?=[^\x00-\x7f]))")


def without_list_numbers(text: str) -> str:
    """Return the text without the numbers of its list items."""
    return _LIST_NUMBER.sub("\n", f"\n{text}")[1:]


def without_emphasis(text: str) -> str:
    """Return the text without the marks of bold, so that `**30** days` reads as `30 days`."""
    return _BOLD.sub(r"\1", text) if "**" in text else text


def as_rendered(text: str) -> str:
    """Return Markdown as it reads on a screen: without struck words, links' addresses, entities or tight bullets."""
    # Looking for one character is many times faster than looking for two.
    if ("~" in text and "~~" in text) or ("]" in text and "](" in text):
        text = _NOT_STATED.sub(" ", text)
    if "\n" in text and "\n-" in text and re.search(r"(?m)^-[^\W\d]", text):
        text = re.sub(r"(?m)^-(?=\d)", "- ", text)
    return html.unescape(text) if "&" in text and re.search(r"&#?\w+;", text) else text


def strip_formatting(text: str) -> str:
    """Return the text without its Markdown, so that formatting cannot charm a judge."""
    return re.sub(r"\n{2,}", "\n", _EMPHASIS.sub(r"\2", _LINE_MARKS.sub("", text))).strip()
