import pytest

from algorace import InputError
from algorace.suite.loading import load_suite, select
from algorace.suite.selection import Selection

VALID_SUITE = """\
name: words
backends: [python, cython]
measure: {precision: 0.05}
benchmarks:
  - name: cm
    problem: sketch
    algorithm: count_min
    data: {generator: zipf, n: 100}
    params:
      width: 10
"""


def load_text(project, text):
    return load_suite(project.write("s.yaml", text))


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("measure", "mesure", ":3: mesure: unknown key 'mesure'. Did you mean 'measure'?"),
        ("precision", "precison", ":3: measure.precison: unknown key 'precison'. Did you mean"),
        ("cython", "cyton", ":2: backends[1]: unknown backend 'cyton'. Did you mean 'cython'?"),
        ("sketch", "skech", ":6: benchmarks[0].problem: unknown problem 'skech'. Did you mean"),
        ("count_min", "countmin", ":7: benchmarks[0].algorithm: unknown algorithm 'countmin'. Did"),
        ("problem:", "problm:", ":6: benchmarks[0].problm: unknown key 'problm'. Did you mean"),
        ("zipf", "zipff", ":8: benchmarks[0].data.generator: unknown generator 'zipff'. Did you"),
        (
            "generator: zipf",
            "fle: a",
            ":8: benchmarks[0].data.fle: unknown key 'fle'. Did you mean",
        ),
        ("generator: zipf, n: 100", "file: a.txt", "a.txt does not exist"),
        ("width", "widht", ":10: benchmarks[0].params.widht: unknown key 'widht'. Did you mean"),
        ("width: 10", "width: 10\n      width: 11", ":11: duplicate key 'width'"),
        ("width: 10", "width: true", ":10: benchmarks[0].params.width: true is not a valid"),
        ("width: 10", "width: 1.5", ":10: benchmarks[0].params.width: Input should be a valid int"),
        ("width: 10", "width:\n      - 1\n      - -4", ":12: benchmarks[0].params.width[1]: Input"),
        ("width: 10", "width: []", "an empty list"),
        ("width: 10", "width: [2, 2]", "repeats the case width=2"),
        ("width: 10", "threads: 2", "set threads under `measure`"),
        ("0.05", ".nan", "measure.precision"),
        ("cython]", "python]", "'python' is entered twice"),
        ("name: words", "baseline: numba", ":1: baseline: unknown baseline 'numba'"),
        ("name: words", "charts: [{x: data.m, y: time_s}]", "unknown column 'data.m'. Did you"),
        ("name: words", "name: !!python/object/apply:os.getcwd []", ":1: could not determine"),
        ("      width", "\twidth", "indent with spaces"),
        (VALID_SUITE, "", "expected a mapping"),
    ],
)
def test_error_names_file_line_and_key(project, old, new, error):
    with pytest.raises(InputError) as raised:
        load_text(project, VALID_SUITE.replace(old, new))
    assert "s.yaml" in str(raised.value)
    assert error in str(raised.value)


def test_invalid_suite_exits_2_before_measuring(project):
    result = project.race(VALID_SUITE.replace("width", "widht"))
    assert result.returncode == 2
    assert result.stderr.startswith("error: suite.yaml:10:")
    assert not project.out.exists()


def test_exponents_and_underscores_parse_as_numbers(project):
    text = VALID_SUITE.replace("n: 100", "n: [1e6, 2_000_000]").replace(
        "width: 10", "epsilon: 1e-4"
    )
    cases = load_text(project, text).cases
    assert [case.name for case in cases] == ["n=1000000", "n=2000000"]
    assert cases[0].entries[0].params["width"] == 27183


def test_bom_and_crlf_give_equal_suite(project):
    path = project.directory / "w.yaml"
    path.write_bytes(VALID_SUITE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_suite(path) == load_text(project, VALID_SUITE)


def test_sweeps_form_product_and_skip_list_typed_parameters(project):
    text = VALID_SUITE.replace("precision: 0.05", "threads: [1, 2], seed: 7").replace(
        "width: 10", "{width: [5, 6], hash_params: [[1, 2], [3, 4]], prime: 11}"
    )
    cases = load_text(project, text).cases
    assert [case.name for case in cases] == [
        f"width={width},threads={threads}" for threads in (1, 2) for width in (5, 6)
    ]
    params = cases[-1].entries[0].params
    assert (params["threads"], params["seed"], params["depth"]) == (2, 7, 2)
    assert cases[-1].data["seed"] == 7


def test_entry_sweep_generates_labels(project):
    entries = "[python, {name: python, label: p, params: {depth: [1, 2]}}]"
    suite = load_text(project, VALID_SUITE.replace("[python, cython]", entries))
    assert [entry.label for entry in suite.cases[0].entries] == [
        "python",
        "p[depth=1]",
        "p[depth=2]",
    ]
    assert len(select(suite, Selection(["CM"], ["p"])).cases[0].entries) == 2
    with pytest.raises(InputError, match="no case matches"):
        select(suite, Selection(["absent"]))


def test_repeated_keywords_select_the_union(project):
    suite = load_text(project, VALID_SUITE)
    for keywords in (["CM", "absent"], ["absent", "CM"]):
        assert select(suite, Selection(keywords)).cases == suite.cases


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)
)
THOUSAND_VALUES = str(list(range(1, 1001)))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (VALID_SUITE + "#" * 200_000, "128 KiB"),
        ("a: " + "[" * 5000 + "]" * 5000, "20 levels"),
        (ALIAS_BOMB, "5000 values"),
        ("a: &a [*a]", "contains it"),
        (
            VALID_SUITE.replace("100", THOUSAND_VALUES).replace(
                "width: 10", f"width: {THOUSAND_VALUES}"
            ),
            "limit of 5,000",
        ),
        (
            VALID_SUITE.replace(
                "cython", f"{{name: cython, params: {{depth: {THOUSAND_VALUES}}}}}"
            ),
            "limit of 200",
        ),
    ],
    ids=["size", "nesting", "aliases", "cycle", "cases", "entries"],
)
def test_suite_exceeding_limit_is_rejected(project, text, limit):
    with pytest.raises(InputError, match=limit):
        load_text(project, text)
