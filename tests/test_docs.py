import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in p.read_text()]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
@pytest.mark.parametrize(
    "page",
    [pytest.param(x, id=x.name, marks=[pytest.mark.slow] * (x.parent != ROOT)) for x in PAGES],
)
def test_examples_run(page, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("speeches.csv").write_text("text\n" + "".join(f'"{text}"\n' for text in texts))
    counts = [5, 7, 4, 6, 8, 21, 25, 19, 24, 22] * 4
    Path("quakes.csv").write_text(
        "year,count\n" + "".join(f"{1900 + t},{n}\n" for t, n in enumerate(counts))
    )
    namespace = {"__name__": "builtins"}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(example, namespace)
    assert "lz" in namespace


def test_the_api_reference_is_built_from_the_docstrings():
    script = runpy.run_path(str(ROOT / "docs/build_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["build"](), "run docs/build_api.py"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda x: x.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
