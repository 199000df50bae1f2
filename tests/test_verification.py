"""`verify` from Python. The command's tests cover its verdicts."""

import numpy as np
import pytest

import mossart_opt
from mossart_opt import InputError
from mossart_opt.features import FourierFeatures

SAMPLES = np.random.default_rng(0).normal(size=(40, 3))


def test_data_is_mapped_certified_and_compared_in_silence(capsys):
    seen, mapping = [], FourierFeatures(4).fit_transform
    result = mossart_opt.verify(SAMPLES, feature_map=mapping, callback=lambda *at: seen.append(at))
    assert result.verdict == result.recheck.verdict == "pass" and len(result.stages) == 4
    assert result.solution.dual.shape == (40, 4) and result.history[-1].gap <= 1e-4
    assert result.solution.lam == pytest.approx(0.3 * mossart_opt.lambda_max(mapping(SAMPLES)))
    assert {(done, total) for done, total, _ in seen} == {(done, 4) for done in range(4)}
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "options",
    [{"tol": 0}, {"lam": -1}, {"examples": 0}, {"device": "gpu"}, {"feature_map": "gaussian"}],
    ids=str,
)
def test_bad_options_are_refused_before_any_stage(options):
    with pytest.raises(InputError, match=next(iter(options))):
        mossart_opt.verify(callback=pytest.fail, **options)
