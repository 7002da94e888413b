import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from algorace.records import Chart, Quality, Standing, SuiteChart
from algorace.reporting import list_benchmarks, list_findings, list_overview_rows
from algorace.reporting.writing import ReportWriter
from count_min_plugins import make_plugin_running, make_suite
from synthetic_runs import make_case, write_run

COSTS = {
    "python": (0, 41e-6),
    "cython": (1e-5, 2e-6),
    "numba": (2.01e-3, 1e-6),
    "twin": (2.01e-3, 1e-6),
}
HOSTILE_TEXTS = [
    "<script>alert(1)</script>",
    "$x^$",
    "_hidden",
    "=1+1",
    "a|b *c* [d](e) @f",
    "µ" * 300,
]


def compute_linear_time(each, label):
    fixed, per_item = COSTS[label]
    return fixed + per_item * each.size


def write_reports(run):
    with ReportWriter() as writer:
        writer.write_reports(run)


def render_report(run):
    write_reports(run)
    return (run.folder / "report.html").read_text()


def test_the_answer_is_given_in_sentences(tmp_path):
    cases = [make_case("b", list(COSTS), n) for n in (10, 100, 10**5, 10**7)]
    run = write_run(
        tmp_path,
        cases,
        compute_linear_time,
        noise=0.001,
        startup=lambda x: 124_000 if COSTS[x][0] > 1e-3 else 0,
    )
    (finding,) = list_findings(list_benchmarks(run)[0])
    assert re.fullmatch(
        r"(numba|twin) is 41\.0x faster than python \(4\d\.\d to 4\d\.\d\), "
        r"2\.00x faster than cython \(.*\) and ties with (numba|twin); "
        r"cython wins below n=2,000; (numba|twin) repays its start-up after 31[01] calls\.",
        finding.text,
    )
    assert run.table.query("case == 'n=10000000'")["rank"].tolist() == [4, 3, 1, 1]
    assert "python (1.00)" in render_report(run)


def test_approximate_backends_are_ranked_only_at_equal_quality(tmp_path):
    rows = {"exact": (1.0, 1.0), "good": (0.96, 0.1), "slow": (0.93, 0.5), "junk": (0.1, 0.001)}
    quality = Quality("recall", True, absolute_margin=0.01, levels=(0.95, 0.99))
    run = write_run(
        tmp_path,
        [make_case("b", list(rows), quality=quality)],
        lambda _, label: rows[label][1],
        standing=lambda _, label: Standing(metrics={"recall": rows[label][0]}),
    )
    assert run.table.speedup.notna().tolist() == [True, False, False, False]
    texts = [finding.text for finding in list_findings(list_benchmarks(run)[0])]
    assert [text.partition(",")[0] for text in texts] == ["good is fastest", "exact is fastest"]
    assert "Pareto front" in render_report(run)


def test_rounding_differences_in_quality_are_no_trade_off(tmp_path):
    costs = {"a": 194542.3109420072, "b": 194542.31094200717}
    run = write_run(
        tmp_path,
        [make_case("b", list(costs), quality=Quality("cost", False))],
        lambda _, label: 1.0 if label == "a" else 3.0,
        standing=lambda _, label: Standing(metrics={"cost": costs[label]}),
    )
    assert "Pareto front" not in render_report(run)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["only"], {}),
        ([f"backend {number}" for number in range(12)], {"rounds": 1}),
        (["a", "b"], {"standing": lambda *_: Standing(metrics={"error": None})}),
        (["a", "b"], {"standing": lambda *_: Standing("crashed", "was killed by SIGSEGV")}),
        (["a", "b"], {"rounds": 0}),
    ],
    ids=["one", "twelve in one round", "NaN metric", "only failures", "not begun"],
)
def test_odd_runs_render(tmp_path, labels, options):
    cases = [make_case("b", labels, n, quality=Quality("error", False)) for n in (10, 100)]
    cases.append(make_case("b", labels, 100, threads=2))
    charts = [SuiteChart("data.n", y, hue="backend") for y in ("time_s", "metric.error")]
    page = render_report(
        write_run(tmp_path, cases, lambda *_: 0.01, charts=tuple(charts), **options)
    )
    assert all(f"<td>{label}</td>" in page for label in labels)
    assert not re.search(r">\s*(nan|None|inf)\b", page)


@pytest.fixture(scope="module")
def hostile_directory(tmp_path_factory):
    table = {"$a": [1, 2], "_b": [3, 4], "who": HOSTILE_TEXTS[1:3]}
    run = write_run(
        tmp_path_factory.mktemp("hostile"),
        [make_case(HOSTILE_TEXTS[0], HOSTILE_TEXTS, n) for n in (10, 100)],
        lambda each, label: each.size * len(label) * 1e-3,
        problem_charts=(Chart(HOSTILE_TEXTS[0], "scatter", table, "$a", "_b", hue="who"),),
        charts=(SuiteChart("backend", "time_s", kind="bar", hue="backend", facet="data.n"),),
        name=HOSTILE_TEXTS[0],
    )
    write_reports(run)
    return run.folder


def test_users_text_stays_text(hostile_directory):
    page, markdown = (
        (hostile_directory / name).read_text() for name in ("report.html", "summary.md")
    )
    assert HOSTILE_TEXTS[0] not in page + markdown
    assert re.search(r"<text[^>]*>\$x\^\$</text>", page)
    assert re.search(r"</i> _hidden</span>", page)
    assert r"a\|b \*c\* \[d\](e) @&zwj;f" in markdown
    for name in ("results.csv", "samples.csv", "comparisons.csv"):
        cells = [
            cell
            for row in csv.reader((hostile_directory / name).read_text().splitlines())
            for cell in row
        ]
        assert "'=1+1" in cells
        assert not any(cell.startswith("=") for cell in cells)


def test_reports_hold_no_secrets_or_home_paths(project):
    project.write(
        "leaky.py", make_plugin_running("raise OSError(os.environ['MY_API_TOKEN'], __file__)")
    )
    ids = project.write("ids.txt", "1\n2\n")
    text = make_suite(["cython", "leaky"]).replace(
        "generator: zipf, universe: 1000, n: 2000", f"file: {ids}"
    )
    path = project.write("suite.yaml", text)
    env = {"MY_API_TOKEN": "hunter2hunter2", "HOME": str(project.directory)}
    assert project.algorace("run", path, "--out", "out", env=env).returncode == 1
    for name in ("report.html", "results.csv", "samples.csv", "summary.md"):
        content = (project.out / name).read_text()
        assert "hunter2" not in content
        assert str(project.directory) not in content
    assert "ids.txt: read 2 rows" in (project.out / "report.html").read_text()


def test_the_summary_fits_a_pull_request_comment(tmp_path):
    from algorace_reports.markdown import render

    cases = [make_case(f"benchmark {number}", ["a", "b", "c"]) for number in range(400)]
    summary = render(write_run(tmp_path, cases, lambda *_: 0.01, rounds=2))["summary.md"]
    assert len(summary) < 65_536
    assert "The rest is in report.html" in summary


PROBE = """<script>addEventListener("load", () => {
  const table = document.querySelector("table.results");
  const column = (place) => [...table.tBodies[0].rows].filter((row) => !row.hidden)
    .map((row) => row.cells[place].dataset.order ?? row.cells[place].textContent);
  table.tHead.rows[0].cells[3].click();
  const times = column(3).map(Number);
  const select = document.getElementById("compared");
  select.value = "_hidden";
  select.dispatchEvent(new Event("change"));
  const compared = document.querySelector("#overview tbody tr").cells[6].textContent;
  const filter = table.parentElement.previousElementSibling.firstElementChild;
  filter.value = "_HID";
  filter.dispatchEvent(new Event("input"));
  document.body.textContent = JSON.stringify({
    times, compared, filtered: column(2),
    overflow: document.documentElement.scrollWidth - innerWidth,
    requests: performance.getEntriesByType("resource").length,
    charts: [...document.querySelectorAll("figure svg")].map((svg) => svg.clientWidth),
  });
});</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_offline_in_a_narrow_window(hostile_directory, tmp_path):
    page = (hostile_directory / "report.html").read_text()
    assert not re.search(r"https?:|@import", page)
    (probed := tmp_path / "probed.html").write_text(page.replace("</body>", PROBE + "</body>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=500,800 dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/profile",
    ]
    done = subprocess.run(
        [*command, Path(probed).as_uri()], capture_output=True, text=True, timeout=90
    )
    seen = json.loads(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1])
    assert seen["times"] == sorted(seen["times"])
    assert len(seen["times"]) == 12
    assert "$x^$ 1.7" in seen["compared"]
    assert seen["filtered"] == ["_hidden"] * 2
    assert (seen["overflow"] <= 0, seen["requests"]) == (True, 0)
    assert len(seen["charts"]) > 5
    assert min(seen["charts"]) > 300


def test_a_crossover_of_different_exponents_is_found_between_distant_sizes(tmp_path):
    costs = {"quadratic": lambda n: n * n * 1e-9, "linear": lambda n: n * 50e-9}
    cases = [make_case("b", list(costs), n) for n in (10, 1000)]
    run = write_run(tmp_path, cases, lambda each, label: costs[label](each.size), noise=0.001)
    assert "quadratic wins below n=50" in list_findings(list_benchmarks(run)[0])[0].text


def test_seaborn_still_reaches_scipy_after_our_import():
    code = """if True:
        import sys, algorace_reports.charts, seaborn
        assert "scipy.stats" not in sys.modules
        seaborn.kdeplot([1, 2, 4], cumulative=True)
        assert seaborn.clustermap([[1, 2], [4, 3]]).dendrogram_row.reordered_ind == [0, 1]
    """
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"MPLBACKEND": "agg"})


@pytest.mark.parametrize(
    ("ratio", "noise", "winner", "expected_text"),
    [
        (2, 0.004, "a", "a is fastest"),
        (1.001, 0.001, "tie: ", "no clear lead"),
        (1.2, 0.5, "undecided: ", "no clear lead"),
    ],
)
def test_neither_the_overview_nor_a_sentence_claims_more_than_the_interval(
    tmp_path, ratio, noise, winner, expected_text
):
    run = write_run(
        tmp_path,
        [make_case("b", ["a", "b"], quality=Quality("recall", True, levels=(0.9,)))],
        lambda _, label: ratio if label == "b" else 1,
        standing=lambda *_: Standing(metrics={"recall": 1}),
        noise=noise,
    )
    (row,) = list_overview_rows(list_benchmarks(run))
    assert row.winner.startswith(winner)
    assert ("--budget" in row.remedy) == (winner == "undecided: ")
    assert expected_text in list_findings(list_benchmarks(run)[0])[0].text


def test_a_large_run_ends_with_a_line_for_each_benchmark(project):
    cases = [make_case(name, list(COSTS), n) for name in "xy" for n in range(100, 110)]
    write_run(project.out, cases, compute_linear_time)
    lines = project.algorace("report", "out").stdout.splitlines()
    assert [line.split()[:4] for line in lines[1:3]] == [
        [name, "call", "n=109", "cython"] for name in "xy"
    ]
    assert len(lines) < 8


def test_terminal_table_is_truncated_for_many_benchmarks(project):
    write_run(
        project.out,
        [make_case(f"b{index}", ["python"]) for index in range(70)],
        compute_linear_time,
    )
    lines = project.algorace("report", "out").stdout.splitlines()
    assert lines[60].startswith("b59 ")
    assert lines[61] == "10 more rows are in the report."


def test_figures_are_written_and_returned(project):
    cases = [make_case("b", ["a", "$x^$"], n, threads=t) for n in (10, 100) for t in (1, 2)]
    run = write_run(project.out, cases, lambda each, _: each.size / each.measure.threads)
    figure = run.plot()
    assert figure.get_suptitle() == "Speed-up: call"
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == ["a", "$x^$"]
    assert run.plot("b", 2).get_suptitle() == "Threads: call, n=100"
    assert project.algorace("report", "out", "--figures", "png").returncode == 0
    paths = list((project.out / "figures").iterdir())
    assert len(paths) == (project.out / "report.html").read_text().count("<figure")
    assert {Image.open(path).format for path in paths} == {"PNG"}
