"""XES traces, global defaults, encodings and nesting depth."""

import pandas as pd
import pytest

from harness.logs.log import open_log
from harness.logs.read_options import Reading
from zoo.errors import UserError

EVENT_TEMPLATE = (
    '<event><string key="concept:name" value="Ö"/><date key="time:timestamp" value="2024-03-13"/>{}</event>'
)
GLOBAL_DEFAULTS = (
    '<global scope="event"><date key="time:timestamp" value="1970-01-01T00:00:00Z"/>'
    '<int key="n" value="0"/></global>'
)


def build_trace(name=None, event_attributes=""):
    name_attribute = f'<string key="concept:name" value="{name}"/>' if name else ""
    return f"<trace>{name_attribute}{EVENT_TEMPLATE.format(event_attributes)}</trace>"


def build_xes(*elements):
    return f"<log>{''.join(elements)}</log>"


@pytest.mark.parametrize(
    ("traces", "expected_ids"),
    [
        ([build_trace(), "<trace/>", build_trace()], ["1", "3"]),
        ([build_trace("a"), build_trace("b"), build_trace("a"), build_trace()], ["#4", "a #1", "a #3", "b"]),
    ],
)
def test_read_xes_numbers_traces_with_missing_or_duplicate_names(traces, expected_ids, write_file):
    log = open_log(write_file("log.xes", build_xes(*traces)))
    assert (log.events.ids.tolist(), len(log.diagnostics.warnings)) == (expected_ids, 1)


def test_read_xes_ignores_global_defaults(write_file):
    document = build_xes(GLOBAL_DEFAULTS, build_trace("a", '<int key="n" value="5"/>'), build_trace("b"))
    assert pd.isna(open_log(write_file("log.xes", document)).events.attributes["n"]).tolist() == [False, True]


def test_read_xes_excludes_list_attribute(write_file):
    attribute = '<list key="items"><values><int key="i" value="1"/></values></list>'
    log = open_log(write_file("log.xes", build_xes(build_trace("a", attribute), build_trace("b"))))
    assert log.excluded == {"items": "it holds lists or records"}


def test_read_xes_rejects_event_without_timestamp(write_file):
    invalid_trace = build_trace("b").replace("time:timestamp", "other")
    with pytest.raises(UserError, match=r"event 'Ö' of trace 'b' .* has no time:timestamp"):
        open_log(write_file("log.xes", build_xes(GLOBAL_DEFAULTS, build_trace("a"), invalid_trace)))


@pytest.mark.parametrize(("name", "encoding"), [("log.xml", "utf-8"), ("log.xes", "utf-16")])
def test_read_xes_accepts_xml_suffix_or_utf16(name, encoding, write_file):
    path = write_file(name, build_xes(build_trace("a")), encoding)
    assert open_log(path).events.activity.names.tolist() == ["Ö"]


def test_read_xes_rejects_undeclared_encoding(write_file):
    with pytest.raises(UserError, match=r"Cannot decode log.xes as utf-8"):
        open_log(write_file("log.xes", build_xes(build_trace("a")), "latin-1"))


def test_read_xes_uses_encoding_option(write_file):
    path = write_file("log.xes", build_xes(build_trace("a")), "latin-1")
    assert open_log(path, Reading(encoding="latin-1")).events.activity.names.tolist() == ["Ö"]


@pytest.mark.parametrize("name", ["log.xes", "log.xmlocel", "log.json", "log.jsonl"])
def test_open_log_rejects_excessive_nesting_depth(name, write_file):
    depth = 200_000
    nested_xml = build_xes("<events/>", build_trace("a", '<list key="k">' * depth + "</list>" * depth))
    with pytest.raises(UserError, match="nesting depth"):
        open_log(write_file(name, "[" * depth + "]" * depth if "json" in name else nested_xml))
