import re
from pathlib import Path

from scripts import api_page


def test_render_page_keeps_every_released_name():
    names = set()
    for section in api_page.render_page().split("\n### ")[1:]:
        owner = section.partition("\n")[0]
        names |= {
            owner,
            *(f"{owner}.{member}" for member in re.findall(r"^\*\*`(\w+)", section, re.MULTILINE)),
        }
    assert set(Path(__file__).with_name("api_names.txt").read_text().split()) <= names
