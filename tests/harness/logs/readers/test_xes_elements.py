"""XML syntax in XES files, and independence of the chunk boundaries."""

import random
from io import BytesIO
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import pytest

from harness.logs.diagnostics.record import ReadDiagnostics
from harness.logs.read_options import Reading
from harness.logs.readers import xes_elements
from harness.logs.readers.xes import read_xes
from zoo import limits
from zoo.errors import UserError

TEXTS = ("a", "", "R&D", "<b>", "/>", 'key="a" value="b"', "'\"", "Prüfen 合計", "x\ny", "&amp;", "-->")
FILLERS = ("", "\n\t", "\r\n", "<!-- <event> -->", "<?note <trace> ?>", "<![CDATA[</trace>]]>", "text")
ATTRIBUTE_TEMPLATES = (
    "<string key={key} value={value}/>",
    "<int value={value} key={key} />",
    "<date key={key} value={value}></date>",
    '<id\n key = {key}\n value = {value}><string key="child" value="1"/></id >',
)


def read_document(document, use_defaults=False, diagnostics=None):
    stream, diagnostics = BytesIO(document.encode()), diagnostics or ReadDiagnostics()
    table = read_xes(stream, "log.xes", Reading(case="any"), diagnostics, use_defaults)
    return [
        {key: value for key, value in row.items() if type(value) is str} for row in table.to_dict("records")
    ]


def build_random_document(rng):
    def build_attributes():
        return "".join(
            rng.choice(ATTRIBUTE_TEMPLATES).format(key=quoteattr(key), value=quoteattr(rng.choice(TEXTS)))
            + rng.choice(FILLERS)
            for key in rng.sample(["a", "b & c", "größe"], rng.randrange(4))
        )

    def build_trace():
        events = "".join(f"<event>{build_attributes()}</event>" for _ in range(rng.randrange(4)))
        return f"<trace>{events}{build_attributes()}</trace>{rng.choice(FILLERS)}"

    traces = "".join(build_trace() for _ in range(5))
    return f'<?xml version="1.0"?><!DOCTYPE log><log>{build_attributes()}{traces}</log><!-- end -->\n'


def parse_with_element_tree(document):
    def get_attributes(element, prefix=""):
        return {prefix + child.get("key"): child.get("value") for child in element if child.tag != "event"}

    traces = ElementTree.fromstring(document).findall("trace")
    return [
        get_attributes(event) | get_attributes(trace, "case:")
        for trace in traces
        for event in trace.findall("event")
    ]


def wrap_event(attributes, header=""):
    return f"<log>{header}<trace><event>{attributes}</event></trace></log>"


@pytest.mark.parametrize("chunk_bytes", [7, 100, 10_000])
@pytest.mark.parametrize("seed", range(3))
def test_read_xes_matches_element_tree(seed, chunk_bytes, monkeypatch):
    monkeypatch.setattr(xes_elements, "_CHUNK_BYTES", chunk_bytes)
    document = build_random_document(random.Random(seed))
    assert read_document(document) == parse_with_element_tree(document)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('<string key="a" value="R&D &#xD800;"/>', {"a": "R&D &#xD800;"}),
        ('<string key="a" value="&#65;&#x42;"/>', {"a": "AB"}),
        ('<int key="a" value="1"/><int key="a" value="2"/>', {"a": "1"}),
        ('<string key="a"/><string value="1"/><other key="b" value="1"/>', {}),
        ('<xes:string key="a" value="1"/>', {"a": "1"}),
        ('<string key="case:a" value="1"/>', {"case:a": "1"}),
    ],
)
def test_read_xes_unusual_attribute(attributes, expected):
    assert read_document(wrap_event(attributes)) == [expected]


def test_read_xes_repeated_values_sort_as_text():
    events = "".join(f'<event><string key="a" value="{value}"/></event>' for value in "cabcabcab")
    stream = BytesIO(f"<log><trace>{events}<event/></trace></log>".encode())
    table = read_xes(stream, "log.xes", Reading(case="any"), ReadDiagnostics(), use_defaults=False)
    assert "".join(table["a"].iloc[:-1]) == "cabcabcab"
    assert "".join(table["a"].dropna().sort_values()) == "aaabbbccc"


def test_read_xes_use_defaults_fills_each_scope():
    default = '<global scope="{0}"><string key="a" value="{0}"/></global>'
    attribute = '<string key="a" value="1"/>'
    traces = f"<trace>{attribute}<event/></trace><trace><event>{attribute}</event></trace>"
    document = f"<log>{default.format('trace')}{default.format('event')}{traces}</log>"
    assert read_document(document, True) == [{"a": "event", "case:a": "1"}, {"a": "1", "case:a": "trace"}]


def test_read_xes_warns_of_event_outside_trace():
    diagnostics = ReadDiagnostics()
    read_document(wrap_event('<int key="a" value="1"/>', header="<event/>"), diagnostics=diagnostics)
    assert diagnostics.warnings == ["Left out 1 events that are in no trace."]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (wrap_event('\n<int key="a" value="1"></date>'), "mismatched tag: line 2"),
        (wrap_event('\n<int key="a" value=1/>'), "invalid token.*line 2"),
        (wrap_event('\n<int key="a" value="1 < 2"/>'), "invalid token.*line 2"),
        (wrap_event("") + "</log>", "not valid XES"),
        ("<log>" + wrap_event(""), "not valid XES"),
        (wrap_event("") * 2, "contains 2 logs"),
        (wrap_event("<!-- "), "truncated"),
        ("case,activity", "not XES"),
    ],
)
def test_read_xes_rejects_malformed_document(document, message):
    with pytest.raises(UserError, match=message):
        read_document(document)


def test_read_xes_rejects_tag_above_length_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_XML_TAG_CHARACTERS", 100)
    with pytest.raises(UserError, match="length of a tag or comment"):
        read_document(wrap_event("<!--" + " " * 100))


def test_read_xes_checks_event_limit_before_end_of_file(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 2)
    with pytest.raises(UserError, match=r"number of events .* is 3"):
        read_document("<log><trace><event/><event/><event/><trunc")
