"""Words that say nothing about a document's subject.

The English list holds closed classes only, plus titles and the commonest light verbs. The large
pooled lists also remove words such as "computer", "research" and "world", which carry topics.
"""

_DETERMINERS = """
a an the this that these those each every either neither some any no all both few fewer many much
more most less least several such other others another enough own same
"""
_PRONOUNS = """
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves who whom whose which what
whoever whichever whatever someone somebody something anyone anybody anything everyone everybody
everything nobody nothing none one ones
"""
_PREPOSITIONS = """
aboard about above according across after against along alongside amid among amongst around as at
before behind below beneath beside besides between beyond by despite down during except for from in
including inside into like near of off on onto out outside over per since than through throughout
till to toward towards under unlike until up upon versus via with within without
"""
_CONJUNCTIONS = """
and or but nor so yet although though because if unless whether while whilst whereas whereby when
whenever where wherever why how however therefore thus hence moreover furthermore nevertheless
meanwhile otherwise
"""
_AUXILIARIES = """
be am is are was were been being have has had having do does did doing done can cannot could may
might must shall should will would ought
ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mustn't needn't shan't
shouldn't wasn't weren't won't wouldn't
"""
_LIGHT_VERBS = """
say says said saying tell tells told get gets got getting go goes going gone went make makes made
making take takes took taken taking come comes came coming put puts let
"""
_ADVERBS = """
not yes again ago almost already also always anyway away back else elsewhere even ever far here
indeed instead just maybe never now often once only perhaps quite rather really sometimes soon still
then there together too very well
"""
_COUNTING = "two three four five six seven eight nine ten first second third last next"
_ABBREVIATIONS = "mr mrs ms dr etc eg ie vs"

ENGLISH = frozenset(
    " ".join(
        [
            _DETERMINERS,
            _PRONOUNS,
            _PREPOSITIONS,
            _CONJUNCTIONS,
            _AUXILIARIES,
            _LIGHT_VERBS,
            _ADVERBS,
            _COUNTING,
            _ABBREVIATIONS,
        ]
    ).split()
)

# Words that the pooled lists of stopwordsiso hold, but that can be what a document is about.
CONTENT = {
    "ar": "زيارة لوكالة للامم المتحدة قوة",
    "de": "gott mann mensch menschen mittel ordnung recht rechte suche uhr wissen",
    "es": "acuerdo empleo estado estados general informe poder trabajo trabajar valor verdad",
    "fr": "avions droite essai force nom parole personne personnes pièce valeur voie état été",
    "hi": "घर वर्ग",
    "it": "casa citta città consiglio forza futuro governo gruppo lavoro ministro mondo paese "
    "persone stato stati uomo vita",
    "ko": "시각 시간 아이 양자 전자 전후 타인",
    "pt": "apoio conselho direita estado grupo local obra pessoas poder povo sistema trabalho "
    "trabalhar valor verdade viagem área",
    "ru": "вода война вечер глаз голова голос город дверь дело деньги дом дорога друг душа жена "
    "женщина жизнь земля книга комната лицо любить люди мать машина мир мира москва народ нога "
    "ночь отец работа работать ребенок россия рука русский свет сила слово советский стол страна "
    "товарищ улица утро человек",
    "tr": "kaynak",
}

# Nouns and verbs that pass a filter by part of speech, yet turn up under every subject.
GENERIC = {
    "ko": """
    말 말씀 생각 때 일 후 전 중 내 분 곳 점 뒤 앞 위 속 안 밖 옆 날 달 해 년 월 시 간 등 수 것 거
    번 측 경우 정도 사실 부분 내용 관련 상황 이유 자체 대부분 해당 다음 이번 지금 현재 당시 오늘
    최근 요즘 이후 이전 이상 이하 그동안 처음 마지막 결국 가능 필요 안녕 감사 부탁 이야기 얘기 사람
    일부 시간 하루 이제 작년 시작 진행 발생 결과 상태 방법 과정 포함 본인 계속 적극 중요 마련 기존
    사항 전체 아래 사이 차례 끝 인 기 비 동 반 주 원 부 자 대 장 제 성 식 외 측 저 글 오전 오후
    """,
    "zh": """
    人 事 时 话 者 性 图 文 讯 没有 进行 表示 认为 觉得 知道 需要 可能 应该 能够 成为 出现 开始
    包括 具有 看到 来看 显得 使得 得到 继续 还是 就是 不会 不能 不要 时候 方面 情况 东西 事情 感觉
    记者 相关 有点 时间 问题 选择 希望 了解 进入 获得 达到 提供 显示 带来 超过 报道 部分 发现 这是
    是否 拥有 方式 我要 使用 起来 告诉 相比 存在 指出 无法 面对 只能 加上 属于 找到 有所 不到 据悉
    具备 导致 产生 发生 造成 采用 月份 日电 成 问 透露 介绍 提出 形成 保持 实现 完成
    """,
    "ja": """
    人 方 事 物 者 時 中 前 後 上 下 他 的 感 気 点 際 為 間 年 月 日 円 分 度 回 今 次 際 自分
    自身 感じ とき ところ もの こと ため よう わけ はず ひとつ みんな 場合 必要 可能 関連 以上 以下
    本当 一緒 部分 元 会 版 初 名 数 実 同 部 笑 通 機 式 別 目 手 用 性 化 系 型 内 外 側 回 位 等
    一 通り 程度 様子 状態 内容 最後 最初 時間 皆 皆さん
    """,
}
