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
