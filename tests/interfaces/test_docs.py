import re

from benchmarks import results_page
from scripts import api_page
from tests.support import ROOT


def test_render_page_matches_committed_results_page():
    assert results_page.PAGE_PATH.read_text() == results_page.render_page()


def test_render_page_matches_committed_api_reference():
    assert api_page.PAGE_PATH.read_text() == api_page.render_page()


def test_render_readme_matches_committed_readme():
    assert results_page.render_readme() == results_page.README_PATH.read_text()


def test_documentation_links_resolve():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.is_file(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, anchor)
