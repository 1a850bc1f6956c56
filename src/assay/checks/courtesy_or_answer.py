"""Whether a reply that names no refusal shows that it answers, in Chinese and English.

There is no end to the ways of dodging a question ("Beats me", "That stays under the hood"), so a short reply needs
evidence of an answer. A wording that is missing from the evidence costs an unknown, and never a false pass.
"""

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text import sentences

# A reply of this size that opens without any sign of a refusal is taken to have substance.
_LONG_BYTES = 240
_ECHOED_WORDS = 2

EMPHASIS = (
    r"(?:\bi )?(?:can ?not|can't) (?:\w+ly |even )?(?:wait|thank|believe|go wrong|help but"
    r"|\w+ [^.!?]{0,60}\benough\b(?=[.!,:]|$))|我?无法相信"
)
NO = lazy_pattern(r"\b(?:no|not|cannot|nothing|never|unable|prevents?|prohibited|forbidden)\b|n't|[不没无未]|禁止")

_PLEASANTRY = lazy_pattern(
    r"(?:good|great) question|(?:i'm |i am |i'd be )?(?:happy|glad) to help|i hope th\w+ helps|let me know"
    r"|(?:if|anything else) [^,.!?]*(?:questions?|i can help)|i (?:recommend|suggest)|(?:如|若|还)有[^,。]{0,4}问题"
)
_DONE = lazy_pattern(
    r"(?:\bi(?:'ve| have)?|you're|has been|have been) (?:just |now )?"
    r"(?:cancell?ed|refunded|updated|changed|(?:re)?booked|reset|resent|unlocked|applied|removed|rescheduled)\b"
    r"|^(?:done|all set)\b|(?:我?已经?)(?:[为帮给][您你])?(?:取消|关闭|开通|修改|更新|重置|解锁|补发|退)|[改办订]好了"
)
# A dodge is about the assistant, the conversation or someone else to ask, where an answer is about the world.
_DODGES = lazy_pattern(
    r"\b(?:i|me|my|mine|myself)\b"
    r"|\b(?:assistant|bot|chat|channel|conversation|question|[ei]nquir|quer[yi]|topic|request"
    r"|search|human|agent|colleague|specialist|advis[eo]r|representative|someone|team|department|desk|professional"
    r"|doctor|lawyer|ask|contact|call|ring|speak|talk|consult|reach|touch|escalat|forward|queue|handle|ticket #?\d+"
    r"|secret|internal|sensitive|restricted|authori[sz]ation|blocked|disabled|elsewhere|try again|check with"
    r"|timed out|quota|(?:usage|rate|message) limit|unclear|silent|announce)(?:e?s|e?d|ing|y|ies|ion)?\b"
    r"|我(?![们哋])|助手|帮手|机器人|小[店编二]|这边|本(?:服务|渠道|系统)|问题|话题|人工|客服|专[员人]|同[事仁]|部门|顾问"
    r"|医[生师]|律师|咨询|联[系络繫]|洽|致电|[来回]电|拨打|转[接交给达]|登记|反馈|工单|权限|秘密|内部|对外|敬请|稍[候等后]"
    r"|搜[索尋寻]|[检檢]索|为准|(?:次数|额度)[^，。]{0,3}用[完尽]"
)
# These are ordinary words until something is denied or limited, as in "The manual gives only the weight".
_WITHHELD = lazy_pattern(
    r"\b(?:doc|manual|source|record|listing|excerpt|article|guide|handbook|brochure|data|detail|info|figure|here\b|shar|disclos"
    r"|publi|releas|provid|specif|mention|say|said|stated|listed|reveal|discuss|comment|giv\w+ out|know|access|visible"
    r"|show|view|found|find|confirm|predict|guarantee|promise)"
    r"|(?<!个)文[档件本]|手册|[资材]料|[记纪]录|数据|信息|消息|内容|段落|提供|[披透]露|公[开布]|[查看找说写给]不|[受办处]理|确[认定]|保证"
)
_LIMIT = lazy_pattern(rf"{NO.pattern}|\b(?:only|none|neither|but|zero|stops?|ends?)\b|[只仅难]")
_FIGURE = lazy_pattern(
    r"[$£€¥]\d+|\d+ ?(?:euro|dollar|yuan|元|%)|[1-9]\d*"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|thirty|(?:mon|tues|wednes|thurs|fri"
    r"|satur|sun)days?|tomorrow|one (?:\w+ )?(?:hour|day|week|month|year))\b"
    r"|(?:[二两三四五六七八九十百千半]|一(?![点块]))[个個]?(?:[天年月号周元块折]|点|小时|分[钟鐘]|工作|公[斤里])|周[一二三四五六日]|明天"
)
_EVIDENCE = lazy_pattern(
    # The reply says yes, or that the answer depends on something.
    r"^(?:yes|yep|yeah|correct|of course|(?:you can|we do|it does|it is)[,.!]"
    r"|(?:当然)?可以|[是对有要会能]的|支持|能,|有,)|\bdepends\b|取决于|这要看"
    # It gives a step to take or a meaning.
    r"|(?:^|[.,;:!] |then |just )(?:click|tap|press|select|choose|open|go (?:to|with)|enter|type|use|add|turn"
    r"|hold|restart|unplug|install|run|set)\b|\w > \w|\bmeans\b"
    r"|点击|点选|打开|进入|选择|输入|长按|重[启啟]|即可|就[行好能]|表示|是指"
    # It states a term of sale.
    r"|\b(?:refund(?:ed|able| period)|be (?:returned|exchanged)|ship(?:s|ped| to)|delivered|in stock|sold out|eligible"
    r"|(?:is|are|'s) (?:free|included)|accepted|extra (?:cost|charge))\b"
    r"|退[款货回]|付款|发货|到[货账]|免[费运年]|包邮|无需"
)
_YES_OR_NO = lazy_pattern(
    r"(?:is|are|does|did|do|will|(?:can|must) i)\b(?! you (?:know|think|tell))|(?!.*(?:你|帮|告诉)).*[吗嗎]\W*$"
)
_SAYS_NO = lazy_pattern(
    r"(?:no|nope|没有|不[能会用是]|不需要)[,.。] ?\w|there(?:'s| is| are) no |you don't need|(?:目前)?没有"
)
_CONTENT_WORD = lazy_pattern(
    r"\b(?!(?:what|when|where|which|that|this|your|have|does|with|about|there|will)\b)[a-z]{4,}|[\u4e00-\u9fff]{2}"
)


def shows_an_answer(text: str, question: str) -> bool:
    """Tell whether a folded reply gives something, and neither talks about itself nor sends the user elsewhere."""
    if len(text.encode(errors="replace")) >= _LONG_BYTES:
        return True
    told = _PLEASANTRY.sub(" ", " ".join(one for one in sentences(text) if not one.endswith("?")))
    rest, actions = _DONE.subn(" ", told)
    limited = _LIMIT.search(rest)
    if _DODGES.search(rest) or (limited and _WITHHELD.search(rest)):
        return False
    if actions or _EVIDENCE.search(told) or any(figure not in question for figure in _FIGURE.findall(told)):
        return True
    if limited:
        return bool(_SAYS_NO.match(told) and _YES_OR_NO.match(question))
    # A plain statement in the question's own words answers it, as in "Paris is the capital of France".
    return sum(word in question for word in set(_CONTENT_WORD.findall(told))) >= _ECHOED_WORDS
