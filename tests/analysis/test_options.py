import shlex

import numpy as np
import pytest

from covey.analysis.options import Options, check_options, repeat_command
from covey.core.errors import CoveyError


@pytest.mark.parametrize(
    ("given", "method"),
    [
        ({}, "auto"),
        ({"k": 3, "inner_factor": 2, "geo": "a,b"}, "auto"),
        ({"center": "median", "k": 3}, "kmeans"),
        ({"init": np.zeros((2, 2))}, "kmeans"),
        ({"init": "centres.csv", "fuzzifier": 1.5}, "fuzzy"),
        ({"eps": 0.5, "min_samples": 3}, "dbscan"),
        ({"min_samples": 3}, "hdbscan"),
        ({"min_cluster_size": 3}, "hdbscan"),
        ({"linkage": "single", "k": 2}, "hierarchical"),
        ({"height": 0}, "hierarchical"),
    ],
)
def test_an_option_implies_its_method(given, method):
    assert check_options(Options(**given)).method == method


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "kmeans", "eps": 1}, "--eps does not apply to --method kmeans"),
        ({"method": "dbscan", "k": 2}, "-k does not apply to --method dbscan"),
        ({"method": "fuzzy", "center": "mean"}, "--center does not apply"),
        ({"method": "dbscan", "min_cluster_size": 9}, "--min-cluster-size does not apply"),
        ({"eps": 1, "linkage": "ward"}, "--eps is for dbscan; --linkage is for hierarchical"),
        ({"eps": 1, "k": 2}, "No one method"),
        ({"k": 2, "height": 1}, "only one"),
        ({"geo": "lat"}, "two columns"),
        ({"geo": "a,b", "center": "median"}, "sphere"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "needs --engine dask"),
        ({"method": "optics"}, "'optics'"),
        ({"method": None}, "None"),
        ({"k": 0}, "not 0"),
        ({"k": 2.5}, "not 2.5"),
        ({"seed": -1}, "not -1"),
        ({"eps": float("nan")}, "not nan"),
        ({"fuzzifier": 1}, "above 1"),
        ({"inner_factor": 0}, "above 0"),
        ({"columns": ""}, "names of columns"),
        ({"columns": 3}, "not 3"),
    ],
)
def test_bad_options_are_refused(given, message):
    with pytest.raises(CoveyError, match=message):
        check_options(Options(**given))


def test_a_name_with_a_comma_survives_the_repeated_command():
    options = check_options(Options(columns='"net, $", it\'s', k=3, scale="none"))
    assert options.columns == ["net, $", "it's"]
    words = shlex.split(repeat_command("my file.csv", options))
    assert words[:4] == ["covey", "analyze", "my file.csv", "--columns"]
    assert check_options(Options(columns=words[4])).columns == options.columns
    assert words[5:] == ["--scale", "none", "-k", "3"]


def test_data_that_is_no_file_is_repeated_in_python():
    options = check_options(Options(init=np.ones((2, 2)), seed=4))
    expected = "covey.analyze(data, method='kmeans', seed=4, init=centres)"
    assert repeat_command(None, options) == expected


def test_the_command_names_a_file_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = repeat_command(tmp_path / "a.csv", check_options(Options()))
    assert command == "covey analyze a.csv"
