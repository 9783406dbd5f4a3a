from functools import partial

import numpy as np
import pytest
from scipy import stats

from harness.leaderboard.published import load_published_scores
from harness.scoring.comparison import Scores, compare_folds, compare_scores


def build_fold_scores(*folds, blocks=()):
    return Scores(float(np.mean(folds)), folds, blocks)


def get_published_accuracy(dataset, approach):
    scores = load_published_scores("cv5")[dataset, "next-activity"]
    return next(score for score in scores if (score.approach, score.metric) == (approach, "accuracy"))


def test_compare_folds_equal_after_published_rounding():
    # In the fourth fold, 1498 of 1693 is 0.88482, and TACO's 0.8848 is the same count.
    folds = compare_folds(
        build_fold_scores(0.89, 0.88, 0.86, 1498 / 1693, 0.88),
        get_published_accuracy("env-permit", "TACO").scores,
        True,
    )
    assert [fold.direction for fold in folds] == ["win", "win", "loss", "tie", "win"]


@pytest.mark.parametrize(
    ("score", "reference", "higher_is_better", "outcome"),
    [
        (0.8966, Scores(0.8965, rounding_error=0.00005), True, "tie"),
        (0.8976, Scores(0.8965, rounding_error=0.00005), True, "win"),
        (0.8954, Scores(0.8965, rounding_error=0.00005), True, "loss"),
        (0.744, Scores(0.74, rounding_error=0.005), True, "tie"),
        (1.456, Scores(1.46, rounding_error=0.005), False, "tie"),
        (1.44, Scores(1.46, rounding_error=0.005), False, "win"),
        (99_990, Scores(100_000, rounding_error=0.5), False, "tie"),
        (0.0002, Scores(0.0001, rounding_error=1e-9), False, "loss"),
    ],
)
def test_compare_scores_tie_margin(score, reference, higher_is_better, outcome):
    assert (
        compare_with_t_test(build_fold_scores(*[score] * 5), reference, higher_is_better).outcome == outcome
    )


compare_with_t_test = partial(compare_scores, test="t")
FOLD_SCORES = np.array([0.70, 0.74, 0.78, 0.82, 0.86])
NOISE = np.random.default_rng(0).normal(size=20)


def build_block_scores(blocks):
    return Scores(float(np.mean(blocks)), block_scores=blocks)


def test_compare_scores_published_folds_use_paired_t_test():
    published_folds = FOLD_SCORES - [0.011, 0.009, 0.010, 0.012, 0.008]
    comparison = compare_with_t_test(build_fold_scores(*FOLD_SCORES), Scores(0.77, published_folds), True)
    expected = stats.ttest_rel(FOLD_SCORES, published_folds)
    assert (comparison.outcome, comparison.p_value) == ("win", pytest.approx(expected.pvalue))
    assert comparison.difference + comparison.half_width == pytest.approx(expected.confidence_interval().high)


def test_compare_scores_published_mean_uses_one_sample_t_test():
    comparison = compare_with_t_test(build_fold_scores(*FOLD_SCORES), Scores(0.77), True)
    assert (comparison.outcome, comparison.p_value) == (
        "tie",
        pytest.approx(stats.ttest_1samp(FOLD_SCORES, 0.77).pvalue),
    )


def test_compare_scores_prefers_paired_test_when_folds_are_published():
    published, scores = (
        get_published_accuracy("nasa", "Tax"),
        build_fold_scores(0.895, 0.897, 0.896, 0.898, 0.896),
    )
    assert (
        compare_with_t_test(
            scores, Scores(published.mean, rounding_error=published.rounding_error), True
        ).outcome
        == "win"
    )
    assert compare_with_t_test(scores, published.scores, True).outcome == "tie"


@pytest.mark.parametrize("rounding", [0.00005, 0.005])
@pytest.mark.parametrize("noise_scale", [0, 0.00001, 0.005])
def test_compare_scores_published_tie_matches_interval(rounding, noise_scale):
    for offset in np.linspace(-0.02, 0.02, 161):
        scores = build_fold_scores(*(0.7 + offset + noise_scale * NOISE[:5]))
        comparison = compare_with_t_test(scores, Scores(0.7, rounding_error=rounding), True)
        assert (comparison.outcome == "tie") == (abs(comparison.difference) <= comparison.half_width)


@pytest.mark.parametrize(
    ("blocks", "expected"), [((), "untested"), (5 + NOISE / 10, "win"), (5 + NOISE * 3, "tie")]
)
def test_compare_scores_single_fold_uses_blocks(blocks, expected):
    assert (
        compare_with_t_test(
            build_fold_scores(5.0, blocks=blocks), Scores(5.5, rounding_error=0.005), False
        ).outcome
        == expected
    )


def test_compare_scores_paired_blocks_use_wilcoxon():
    comparison = compare_scores(build_block_scores(5 + NOISE), build_block_scores(np.full(20, 5.5)), False)
    assert (comparison.outcome, comparison.p_value) == (
        "win",
        pytest.approx(stats.wilcoxon(NOISE - 0.5).pvalue),
    )


def test_compare_scores_untested_without_blocks():
    assert (
        compare_scores(build_fold_scores(*FOLD_SCORES), build_fold_scores(*(FOLD_SCORES - 0.1)), True).outcome
        == "untested"
    )


def test_compare_scores_mean_contradicts_ranks():
    # One block gives the lower mean error to the side that is worse on the other 19.
    comparison = compare_scores(
        build_block_scores(np.full(20, 5.0)), build_block_scores([4.0] * 19 + [100.0]), False
    )
    assert comparison.p_value < 0.05
    assert comparison.outcome == "tie"


@pytest.mark.parametrize(
    ("thresholds", "expected"),
    [
        ({}, "loss"),
        ({"alpha": 1e-9}, "tie"),
        ({"min_error_ratio": 1.05}, "loss"),
        ({"min_error_ratio": 1.15}, "tie"),
    ],
)
def test_compare_scores_thresholds(thresholds, expected):
    assert (
        compare_scores(
            build_block_scores([0.78] * 20), build_block_scores([0.8] * 20), True, **thresholds
        ).outcome
        == expected
    )
