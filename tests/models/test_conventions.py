import pytest
from sklearn.utils import estimator_checks

from neurotile import models
from neurotile.models import gallery

KERNELS = [models.NGramKernel, models.FisherKernel, models.FSAKernel, models.SubsequenceKernel]


@estimator_checks.parametrize_with_checks(
    [
        models.CascadeSVC(),
        models.CascadeSVC(kernel="precomputed", n_partitions=2),
        models.NewscastEM(),
        models.NewscastEM(2, partial=True, peers="cache"),
        gallery.OnlineICA(),
        gallery.TopographicICA(1, max_iter=5),
        gallery.Lightness(),
        gallery.ROMMA(ridge=1, max_iter=1),
    ]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "kernel", [*KERNELS, gallery.BlindDeconvolution, gallery.Committee, gallery.DendriticCell]
)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_mixin_order,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_checks_that_need_no_table_of_numbers(kernel, check):
    check(kernel.__name__, kernel())
