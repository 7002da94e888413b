import pytest

from algorace.plugins.registry import all_algorithms, find_bundled_suites
from algorace.suite.loading import load_suite


@pytest.mark.parametrize("name", find_bundled_suites())
def test_bundled_suite_is_valid_and_has_description(name):
    suite = load_suite(name)
    assert (suite.name, bool(suite.description)) == (name, True)


def test_quick_suite_covers_every_algorithm():
    covered = {(case.problem, case.algorithm) for case in load_suite("quick").cases}
    assert covered == set(all_algorithms()) - {("function", "call")}
