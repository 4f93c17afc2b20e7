import pytest

import latentzoo as lz


@pytest.fixture(scope="session")
def markup():
    return "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"


@pytest.fixture(scope="session")
def quoting_fit(texts, markup):
    """An LSA whose most typical documents, and all of whose ids, hold markup."""
    documents = [f"{text} {markup}" for text in texts[:4]]
    ids = [f"{markup}{number}" for number in range(4)]
    return lz.LSA(2).fit(lz.Corpus.from_texts(documents, ids=ids))
