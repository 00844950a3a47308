"""The measures against pytrec_eval, and the statistics against SciPy."""

import numpy as np
import pytest
import pytrec_eval
from scipy import integrate, stats

from lookalike import uncertainty
from lookalike.evaluation import measures

RANKS = [1, 3, 10, 200]


def measured(hits, relevant, candidates, ranks=RANKS):
    outcome = measures.Outcome(np.array(hits, bool), relevant, candidates)
    return dict(zip(measures.names(ranks), outcome.measures(np.array(ranks)), strict=True)), outcome


def test_a_ranking_checked_by_hand():
    ours, outcome = measured([1, 0, 1, 0, 0, 1, 0], relevant=3, candidates=7, ranks=[4])
    assert ours == pytest.approx(
        {
            "P@4": 2 / 4,
            "R@4": 2 / 3,
            "F@4": 2 * (1 / 2) * (2 / 3) / (1 / 2 + 2 / 3),
            "fallout@4": 2 / 4,
            "mAP@4": (1 + 2 / 3) / 3,
            "hit@4": 1,
            "mAP": (1 + 2 / 3 + 3 / 6) / 3,
            "mAP-trapezoid": ((1 + 1) / 2 + (1 / 2 + 2 / 3) / 2 + (2 / 5 + 3 / 6) / 2) / 3,
            "R-precision": 2 / 3,
        }
    )
    assert outcome.precision(np.arange(1, 4)) == pytest.approx([1, 1 / 2, 2 / 3])


def test_fallout_counts_only_what_was_listed():
    assert measured([1, 0], relevant=2, candidates=6)[0]["fallout@10"] == 1 / 4
    assert measured([1, 1], relevant=2, candidates=2)[0]["fallout@10"] == 0


def test_a_ranking_without_hits_scores_nothing():
    ours, outcome = measured([], relevant=2, candidates=6)
    assert not any(ours.values()) and not outcome.interpolated().any()


@pytest.mark.parametrize("seed", range(4))
def test_measures_equal_pytrec_eval(seed):
    random, cuts = np.random.default_rng(seed), ",".join(map(str, RANKS))
    wanted = {
        f"P.{cuts}",
        f"recall.{cuts}",
        f"map_cut.{cuts}",
        f"success.{cuts}",
        "map",
        "Rprec",
        "iprec_at_recall",
    }
    for _ in range(50):
        truth = random.random(random.integers(1, 150)) < random.random()
        truth[random.integers(len(truth))] = True
        listed = int(random.choice([len(truth), random.integers(1, len(truth) + 1)]))
        qrels = {"q": {str(place): int(each) for place, each in enumerate(truth)}}
        run = {str(place): -float(place) for place in range(listed)}
        theirs = pytrec_eval.RelevanceEvaluator(qrels, wanted).evaluate({"q": run})["q"]
        ours, outcome = measured(truth[:listed], truth.sum(), len(truth))
        assert [ours["mAP"], ours["R-precision"]] == pytest.approx([theirs["map"], theirs["Rprec"]])
        found = np.r_[0, truth[:listed].cumsum()]
        curve = found / truth.sum(), np.r_[1, found[1:] / np.arange(1, listed + 1)]
        assert ours["mAP-trapezoid"] == pytest.approx(integrate.trapezoid(curve[1], curve[0]))
        assert outcome.interpolated() == pytest.approx(
            [theirs[f"iprec_at_recall_{recall:.2f}"] for recall in measures.RECALLS]
        )
        for k in RANKS:
            assert [ours[f"{name}@{k}"] for name in ("P", "R", "mAP", "hit")] == pytest.approx(
                [theirs[f"{name}_{k}"] for name in ("P", "recall", "map_cut", "success")]
            )
            if k <= listed:
                top = {"q": dict(list(run.items())[:k])}
                f = pytrec_eval.RelevanceEvaluator(qrels, {"set_F"}).evaluate(top)["q"]["set_F"]
                assert ours[f"F@{k}"] == pytest.approx(f)


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(0).beta(4, 1, (700, 2))
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    ours = uncertainty.intervals(values, np.arange(700), seed=0)
    assert ours == pytest.approx(np.transpose(theirs), abs=0.1 * (theirs.high - theirs.low).min())
    assert (ours == uncertainty.intervals(values, np.arange(700), seed=0)).all()
    assert (ours != uncertainty.intervals(values, np.arange(700), seed=1)).any()


def test_too_few_groups_give_no_interval_however_many_queries_they_have():
    values = np.random.default_rng(0).random((300, 1))
    assert uncertainty.intervals(values, np.arange(300) % 14, seed=0) is None
    assert uncertainty.intervals(values, np.arange(300) % 15, seed=0).shape == (1, 2)


def test_gap_checked_by_hand():
    gap = measures.global_average_precision
    assert gap(np.array([0.2, 0.9, 0.5, 0.7]), np.array([1, 1, 1, 0]), 4) == pytest.approx(
        (1 + 2 / 3 + 3 / 4) / 4
    )
    assert gap(np.ones(2), np.array([1, 0]), 1) == gap(np.ones(2), np.array([0, 1]), 1) == 1 / 2
    assert gap(np.zeros(0), np.zeros(0, bool), 3) == 0


def test_p_values_agree_with_the_exact_test():
    differences = np.random.default_rng(0).normal([0, 0.4, 1], 1, (12, 3))
    exact = stats.permutation_test((differences,), np.mean, permutation_type="samples", n_resamples=np.inf)
    assert uncertainty.p_values(differences, np.arange(12), seed=0) == pytest.approx(exact.pvalue, abs=0.015)
    assert uncertainty.p_values(np.zeros((5, 1)), np.arange(5), seed=0) == 1


def test_repeating_a_query_within_its_group_adds_no_certainty():
    values, groups = np.random.default_rng(0).normal(0.2, 1, (30, 1)), np.arange(30)
    repeated = values.repeat(9, axis=0), groups.repeat(9)
    for statistic in (uncertainty.intervals, uncertainty.p_values):
        assert statistic(*repeated, seed=0) == pytest.approx(statistic(values, groups, seed=0))
