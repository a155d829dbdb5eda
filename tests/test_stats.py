import numpy as np
import pytest

from redraft.fitting.measure import agreement
from redraft.stats import corrected_rate, paired_difference


@pytest.mark.parametrize(("gained", "lost", "p_value"), [(62, 8, 1.8e-11), (55, 2, 2.3e-14)])
def test_published_mcnemar_values(gained, lost, p_value):
    before = [False] * gained + [True] * lost
    assert paired_difference(before, [not value for value in before]).p_value == pytest.approx(p_value, rel=0.03, abs=0)


def test_the_paired_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(300):
        cells = rng.choice(4, 40, p=[0.3, 0.25, 0.05, 0.4])  # neither, gained, lost, both
        low, high = paired_difference((cells >= 2).tolist(), (cells % 2 == 1).tolist()).interval
        covered += low <= 0.2 <= high
    assert 0.92 <= covered / 300 < 1


def test_a_rate_is_corrected_for_a_judges_errors():
    def seen(share):
        return [True] * round(share * 1000) + [False] * round((1 - share) * 1000)

    rate, (low, high) = corrected_rate(seen(0.2 * 0.6 + 0.8 * 0.1), seen(0.6), seen(0.1))
    assert low < 0.2 < high
    assert rate == pytest.approx(0.2, abs=0.01)
    assert corrected_rate(seen(0.2), seen(0.5), seen(0.5)) is None


def test_agreement_leaves_out_and_counts_unknown_answers():
    found = agreement([True, True, False, False, True], [0.9, 0.3, 0.6, 0.1, None], list("abcde"))
    assert [found[name] for name in ("n", "unknown", "precision", "recall", "auc")] == [4, 1, 0.5, 0.5, 0.75]
