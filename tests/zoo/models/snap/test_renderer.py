"""Feature selection, templates, story rendering and tokenization."""

from dataclasses import replace

import numpy as np
import pytest
from transformers import AutoTokenizer

from harness import api
from harness.logs.log import open_log
from harness.logs.simulators.chat import simulate_chat
from harness.logs.simulators.traces import build_trace_table
from tests.backbones import build_tiny_backbone
from tests.support import build_events, build_problem, build_training_data, simulate_order_table
from zoo.errors import UserError
from zoo.features.interpretable import InterpretableFeature, format_coarse_duration, humanize_name
from zoo.model import Runtime
from zoo.models.snap.renderer import STORY_SPACE, StoryRenderer
from zoo.models.snap.tokenization import StoryLoader
from zoo.settings import get_defaults


@pytest.fixture(scope="module")
def chat_data():
    return build_training_data(build_problem(simulate_chat(60)))


def fit_renderer(data, **overrides):
    return StoryRenderer.fit(data, get_defaults(STORY_SPACE) | overrides, Runtime())


def test_fit_selects_at_most_six_informative_features():
    table, rng = simulate_order_table(1500), np.random.default_rng(0)
    table = table.assign(**{f"noise{index}": rng.integers(2, size=len(table)) for index in range(5)})
    fields = set(fit_renderer(build_training_data(build_problem(table))).features)
    assert {"credit_score", "channel", "resource"} <= fields
    assert len(fields) <= 6
    assert not any(field.startswith("noise") for field in fields)


def test_fit_selects_free_text_by_default(chat_data):
    assert fit_renderer(chat_data).features["user_utterance"].kind == "text"


def test_fit_without_utterances_omits_free_text(chat_data):
    assert "user_utterance" not in fit_renderer(chat_data, utterances=False).features


def test_fit_with_list_style_builds_template_without_sentences(chat_data):
    assert set(fit_renderer(chat_data, style="list").template) <= set("{}, _abcdefghijklmnopqrstuvwxyz")


@pytest.mark.parametrize(
    ("template", "expected_message"),
    [
        ("{activity.__class__}", "unknown field {activity.__class__}"),
        ("{turn}", "lacks the field {activity}"),
    ],
)
def test_fit_rejects_invalid_template_file(template, expected_message, chat_data, tmp_path):
    (tmp_path / "template.txt").write_text(template)
    with pytest.raises(UserError, match=expected_message):
        fit_renderer(chat_data, template=str(tmp_path / "template.txt"))


def test_stories_does_not_expand_braces_in_values(tmp_path):
    template_path = tmp_path / "template.txt"
    template_path.write_text("Step {turn}:\n{activity}\n")
    stories = api.stories(build_trace_table([["{turn}"]] * 30), f"snap:template={template_path}", count=1)
    assert (stories.template, stories.samples) == ("Step {turn}: {activity}", ["Step 1: turn"])


def test_humanize_name_splits_identifier_into_words():
    assert humanize_name("W_CheckOffer+start") == "W Check Offer start"


def test_format_coarse_duration_uses_largest_unit():
    labels = [format_coarse_duration(seconds) for seconds in (0, 61, 7200, 3 * 86400, 4e7)]
    assert labels == ["no time", "1 minute", "2 hours", "3 days", "1 year"]


@pytest.mark.parametrize(
    ("activity_vocabulary", "row", "expected"),
    [
        (None, 3, "D after C, B; 3 hours"),
        (None, 0, "A after nothing; no time"),
        (["D", "C"], 3, "0 after 1, unknown; 3 hours"),
    ],
    ids=["history-window", "empty-history", "activity-indices"],
)
def test_render_story_fills_template_fields(activity_vocabulary, row, expected):
    features = {"time_since_start": InterpretableFeature("elapsed")}
    renderer = StoryRenderer(
        "{activity} after {history}; {time_since_start}", features, 2, activity_vocabulary
    )
    assert renderer.build_render_function(build_events(["ABCD"]))(row, 0) == expected


def test_render_story_uses_activity_display_names():
    table = build_trace_table([["T02", "T04"]])
    schema = replace(open_log(table).schema, activity_display_names={"T02": "Check receipt"})
    renderer = StoryRenderer("{activity} after {history}", {}, 5, None)
    assert renderer.build_render_function(schema.read_events(table))(1, 0) == "T04 after Check receipt"


def build_story_loader(events, template, features, max_tokens):
    tokenizer = AutoTokenizer.from_pretrained(build_tiny_backbone())
    render_story = StoryRenderer(template, features, 10, None).build_render_function(events)
    return StoryLoader(render_story, len(events), tokenizer, max_tokens, 4, "cpu")


def build_long_story_loader(max_tokens):
    events = open_log(build_trace_table(["ABCDEF"]).assign(note=["", "", "", "", "", "x " * 50])).events
    features = {"note": InterpretableFeature("text", "note")}
    return build_story_loader(events, "{history} {note} {activity}", features, max_tokens)


def test_tokenize_rows_truncates_history_before_values():
    loader = build_long_story_loader(max_tokens=7)
    token_ids = [loader.token_ids[index] for index in loader.tokenize_rows(np.array([4, 5]))]
    texts = loader.tokenizer.batch_decode(token_ids, skip_special_tokens=True)
    assert texts == ["d, c nothing e", "nothing x x x f"]


def test_tokenize_rows_raises_if_template_exceeds_max_tokens():
    with pytest.raises(UserError, match="Raise max_tokens"):
        build_long_story_loader(max_tokens=2).tokenize_rows(np.array([0]))


def test_iter_batches_deduplicates_stories_and_pads_to_longest():
    loader = build_story_loader(build_events(["ABC"] * 50), "{activity} {history}", {}, 100)
    (batch,) = loader.iter_batches(np.arange(150), np.random.default_rng(0))
    assert (sorted(batch.rows.tolist()), tuple(batch.inputs[0].shape)) == (list(range(150)), (3, 6))
