"""The report as a browser, a spreadsheet, LaTeX and a PDF reader see it."""

import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from harness import relix, write_lines
from package import ENVIRONMENT, TINY, needs_plain_build, report, rows, trained

pytestmark = needs_plain_build
LABELS = ["<b>", "=1+1", "per:city_of_birth", "$x$", "出生地", r"[a]--\b{%#&~^"]
RUN = "_<i>$y$ & co"
SENTENCE = "=1+1 <b> $x$ 南京大学 </svg><script> url(#a) </li>"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


class Page(HTMLParser):
    """The document that Chromium builds from a report's page, with no way to reach any host."""

    def __init__(self, folder, scratch):
        super().__init__()
        self.elements, self.text, self.plotted, self.inside = [], "", [], None
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", f"--user-data-dir={scratch}"]
        command = ["chromium", *flags, "--dump-dom", (folder / "index.html").as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        self.console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.inside = tag

    def handle_data(self, data):
        self.text += data
        if self.inside == "text":
            self.plotted.append(data)

    def values(self, *names):
        return [value for _, attributes in self.elements for name, value in attributes.items() if name in names]


@needs("chromium")
@pytest.mark.parametrize(
    "run, words", [("sentence", "micro F1"), ("bag", "Sentences in the bag"), ("ensemble", "median")]
)
def test_the_page_is_whole_and_loads_nothing(tmp_path, run, words):
    (tmp_path / "theirs.txt").write_text("1 0.1\n0.5 0.4\n")
    folder = report(tmp_path / "report", trained(run), "--curve", tmp_path / "theirs.txt")
    page = Page(folder, tmp_path / "browser")
    assert page.console == []  # the page's policy forbids every request, and would log one here
    assert words in page.text and "theirs" in page.plotted and "Training recorded" not in page.text

    figures = [attributes["id"] for tag, attributes in page.elements if tag == "figure"]
    traits = [f"robustness-{trait}" for trait in ("length", "distance", "entities", "between")]
    assert {"precision-recall", "learning-loss", "learning-dev", "phases", "confusions-1", "attention-1", *traits} <= {
        *figures
    }
    assert [tag for tag, _ in page.elements].count("svg") == len(figures)
    for name in figures:
        assert ElementTree.parse(folder / f"{name}.svg").getroot().tag.endswith("svg")
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF") and rows(folder / f"{name}.csv")

    ids = page.values("id")
    assert len(ids) == len(set(ids)) and not page.values("src")
    for link in page.values("href", "xlink:href") + re.findall(r"url\((.*?)\)", (folder / "index.html").read_text()):
        assert link == "data:," or (link[1:] in ids if link[0] == "#" else (folder / link).is_file())


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    spans = {"h": {"pos": [1, 2]}, "t": {"pos": [3, 4]}}
    records = [
        {"id": f"@{i}", "token": [*SENTENCE.split(), "abcdefg"[i % 7]], "relation": LABELS[i % 6], **spans}
        for i in range(60)
    ]
    train, test = write_lines(folder / "train", records), write_lines(folder / "test", records[:18])
    relix("import", "--train", train, "--test", test, "--dev-fraction", 0, "--out", folder / "data")
    relix("train", folder / "data", "--out", folder / RUN, *TINY, "--steps", 2)
    return report(folder / "report", folder / RUN)


@needs("chromium")
def test_text_stays_text_in_the_browser(awkward, tmp_path):
    page = Page(awkward, tmp_path)
    assert not {"b", "script"} & {tag for tag, _ in page.elements} and page.console == []
    assert SENTENCE in page.text
    assert {*LABELS, RUN, *SENTENCE.split()} <= set(page.plotted)


def test_text_stays_text_in_csv_and_svg(awkward):
    assert {row["relation"] for row in rows(awkward / "relations-1.csv")} == {*LABELS, "'=1+1"} - {"=1+1"}
    assert rows(awkward / "errors-1.csv")[0]["sentence"].startswith("'" + SENTENCE)
    for table in awkward.glob("*.csv"):
        assert not [cell for row in rows(table) for cell in row.values() if cell.startswith(("=", "@", "+"))]
    assert set(LABELS) <= set(ElementTree.parse(awkward / "confusions-1.svg").getroot().itertext())


def text_of(pdf):
    return subprocess.run(["pdftotext", "-raw", pdf, "-"], capture_output=True, text=True, check=True).stdout


@needs("pdftotext")
def test_text_stays_text_in_pdf(awkward):
    assert all(label in text_of(awkward / "confusions-1.pdf") for label in LABELS if label.isascii())


@needs("pdflatex")
@needs("pdftotext")
def test_text_stays_text_in_latex(awkward, tmp_path):
    """Plain pdfLaTeX has no Chinese, so each character, which must arrive unchanged, is given a stand-in."""
    chinese = "".join(rf"\DeclareUnicodeCharacter{{{ord(c):X}}}{{{letter}}}" for c, letter in zip("出生地", "XYZ"))
    tables = "".join(rf"\input{{{awkward / name}}}\par" for name in ("results", "relations-1"))
    packages = r"\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs}"
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{packages}{chinese}\begin{{document}}{tables}\end{{document}}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, check=True
    )
    printed = text_of(tmp_path / "paper.pdf")
    assert [text for text in [*LABELS, RUN, "XYZ"] if text.isascii() and text not in printed] == []


def test_a_missing_python_or_library_is_named(tmp_path):
    done = relix("report", "run", "--out", "x", env=ENVIRONMENT | {"RELIX_PYTHON": str(tmp_path / "none")}, status=1)
    assert "RELIX_PYTHON" in done.stderr
    subprocess.run([ENVIRONMENT["RELIX_PYTHON"], "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    bare = ENVIRONMENT | {"RELIX_PYTHON": str(tmp_path / "bare" / "bin" / "python")}
    assert "pip install matplotlib jinja2" in relix("report", "run", "--out", "x", env=bare, status=1).stderr
    assert "Examples:" in relix("report", "--help", env=bare).stdout
