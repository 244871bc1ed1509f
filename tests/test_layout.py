"""The rules of docs/development.md; and the docs' links, names, hyperparameters and scores."""

import ast
import collections
import csv
import importlib
import json
import re
import runpy
import statistics

import pytest

from testbed.papers import OURS
from testbed.published import authors
from tests.helpers import ROOT

SOURCES = [*OURS, "testbed", "custom_ops", "examples"]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(page for folder in ("docs", *SOURCES) for page in (ROOT / folder).rglob("*.md")),
]
RESULTS = (ROOT / "docs/results.md").read_text().replace("\N{MINUS SIGN}", "-")


def test_no_two_things_share_a_class_name():
    """Each paper has its own `Agent` and `Config`, which play the same part."""
    names = collections.Counter(
        node.name
        for folder in SOURCES
        for file in (ROOT / folder).rglob("*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert {name for name, count in names.items() if count > 1} == {"Agent", "Config"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def defined_in(node, prefix=""):
    """Functions, classes and `Class.method`s."""
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield prefix + child.name
            yield from defined_in(child, f"{prefix}{child.name}.")


@pytest.mark.parametrize("package", [*OURS, "custom_ops"])
def test_a_linked_name_is_in_its_file(package):
    links = re.findall(r"\[`([\w.]+)`\]\((.+?)\)", (ROOT / package / "README.md").read_text())
    assert links
    for name, path in links:
        code = (ROOT / package / path).read_text()
        is_python = path.endswith(".py")
        assert name in set(defined_in(ast.parse(code)) if is_python else re.findall(r"\w+", code))


@pytest.mark.parametrize("package", OURS)
def test_the_hyperparameter_table_has_the_defaults(package):
    config = importlib.import_module(f"{package}.config").Config()
    defaults = vars(config) | vars(config.protocol)
    section = (ROOT / package / "README.md").read_text().split("## Hyperparameters")[1]
    rows = re.findall(r"^\| `--(.+?)` \| (.+?) \|", section.split("\n## ")[0], re.MULTILINE)
    assert rows
    for flag, value in rows:
        assert defaults[flag.replace("-", "_")] == float(value.replace(",", "")), flag


def csv_rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def test_the_results_tables_have_the_stored_evaluations():
    checked = 0
    for table in re.findall(r"^\| Evaluation at .*\n(?:\|.*\n)+", RESULTS, re.MULTILINE):
        headings, _, *rows = (line[1:-1].split("|") for line in table.splitlines())
        for label, *cells in (row for row in rows if "curve.png" in row[0]):
            run = ROOT / re.search(r"(results/.*)/curve.png", label)[1]
            expected = {
                f"{int(row['frames']) // 10**6}M": f"{float(row['mean']):,.1f}"
                for row in csv_rows(run / "evaluations.csv")
            }
            games = sum(int(row["frames"]) <= 10**6 for row in csv_rows(run / "episodes.csv"))
            expected["Games in the first 1M frames"] = f"{games:,}"
            shown = [cell.strip() for cell in cells]
            assert shown == [expected.get(heading.strip(), "") for heading in headings[1:]], run
            checked += 1
    assert checked == 26


def test_the_readme_and_the_results_have_the_table_that_the_script_prints():
    script = runpy.run_path(str(ROOT / "benchmarks/paper_scores.py"))
    table = script["table"](script["read_all"]())
    assert table in RESULTS
    assert table in (ROOT / "README.md").read_text()


def evaluation_means(run):
    rows = csv_rows(ROOT / "results/papers" / run / "evaluations.csv")
    return [float(row["mean"]) for row in rows]


def test_that_table_scores_each_run_as_its_authors_did():
    best = max(evaluation_means("dqn-nature-breakout-40m-seed0"))
    assert re.search(rf"\| DQN \| Breakout \| [^|]+ \| {best:.1f} \| 316\.8 \|", RESULTS)
    best = max(evaluation_means("a3c-ff-breakout-320m-seed0"))
    assert re.search(rf"\| A3C \| Breakout \| [^|]+ \| {best:.1f} \| 496\.0 \|", RESULTS)
    # Random play scores 152.1 on Demon Attack.
    ours = statistics.fmean(evaluation_means("rainbow-rainbow-demon_attack-seed0"))
    share = (ours - 152.1) / (2756 - 152.1)
    assert f"| Rainbow | Demon Attack | 3M | {ours:,.0f} | 2,756 | {share:.0%} |" in RESULTS
    ablated = statistics.fmean(evaluation_means("rainbow-no-priority-demon_attack-seed0"))
    halfway = (152.1 + ours) / 2
    assert ablated > halfway
    row = rf"\| {ablated:,.0f} \| 182\.0 \|[^|]*\| under {halfway:,.0f} \| \*\*missed\*\* \|"
    assert re.search(row, RESULTS)
    assert f"it has {(ablated - 152.1) / (ours - 152.1):.0%}, and learns sooner" in RESULTS


@pytest.mark.parametrize(
    ("suffix", "words"), [("", "our Rainbow averages"), ("-cross-entropy", "it averages")]
)
def test_the_results_have_rainbows_mean_gain_with_each_priority(suffix, words):
    random_and_authors = {
        "demon_attack": (152.1, 2756),
        "jamesbond": (29.0, 312),
        "gopher": (257.6, 714),
        "frostbite": (65.2, 860),
    }
    shares = []
    for game, (random, theirs) in random_and_authors.items():
        ours = statistics.fmean(evaluation_means(f"rainbow-rainbow-{game}{suffix}-seed0"))
        shares.append((ours - random) / (theirs - random))
    assert f"{words} {statistics.fmean(shares):.0%}" in RESULTS


def test_the_results_have_the_authors_curve_of_a3c():
    scores = authors.curve("mnih2016_fig3", "a3c_ff", "breakout").scores
    cells = (f"{scores[m * 10**6]:.1f}" for m in (16, 32, 48, 64, 80, 120, 160, 200))
    assert f"| The authors' curve, with 16 threads | {' | '.join(cells)} |" in RESULTS


def test_the_results_have_a3cs_mean_evaluation_beside_its_authors():
    scores = authors.curve("mnih2016_fig3", "a3c_ff", "breakout").scores
    theirs = statistics.fmean(scores[m * 10**6] for m in range(80, 201, 4))
    rows = csv_rows(ROOT / "results/papers/a3c-ff-breakout-320m-seed0/evaluations.csv")
    ours = [float(row["mean"]) for row in rows if 80 <= int(row["frames"]) // 10**6 <= 200]
    assert (
        f"our evaluations average {statistics.fmean(ours):.1f} and theirs {theirs:.1f}" in RESULTS
    )


def test_the_results_have_the_stored_test_of_a3cs_final_weights():
    report = json.loads((ROOT / "results/papers/a3c-ff-breakout-320m-seed0/score.json").read_text())
    assert (report["weights"], report["frames"]) == ("latest", 320_000_000)
    assert f"the final weights score {statistics.fmean(report['scores']):.1f}**" in RESULTS


def test_the_results_have_both_smoothed_curves_of_dqn():
    means = evaluation_means("dqn-nature-breakout-40m-seed0")
    theirs = authors.curve("schaul2016_fig7", "dqn", "breakout").scores
    for cells in (
        (statistics.fmean(means[:m][-10:]) for m in range(5, 41, 5)),
        (theirs[m * 10**6] for m in range(5, 41, 5)),
    ):
        assert f"| {' | '.join(f'{cell:.1f}' for cell in cells)} |" in RESULTS


def test_every_stored_run_of_a_paper_backs_a_finding():
    linked = set(re.findall(r"results/papers/([^/]+)/", RESULTS))
    assert linked == {run.name for run in (ROOT / "results/papers").iterdir()}


def test_the_atari_100k_table_has_every_kept_run():
    shown = dict(re.findall(r"^\| `(\w+)` \| (\S+) ± ", RESULTS, re.MULTILINE))
    files = (ROOT / "results/atari-100k").glob("*/score.json")
    reports = [json.loads(file.read_text()) for file in files]
    assert shown == {run["game"]: f"{statistics.fmean(run['scores']):,.1f}" for run in reports}
    assert len(reports) == 26
    assert "Atari-100k: all 26 games" in RESULTS
    cut = {run["game"]: run["episodes_cut"] for run in reports if run["episodes_cut"]}
    assert cut == {"breakout": 50, "crazy_climber": 3}
    assert re.search(r"50 of Breakout's.*3 of Crazy Climber's", RESULTS, re.DOTALL)


@pytest.mark.parametrize("game", ["breakout", "spaceinvaders"])
def test_the_minatar_table_has_the_stored_training_games(game):
    run = f"results/control/dqn-minatar-{game}-seed0"
    games = csv_rows(ROOT / run / "episodes.csv")
    cells = []
    for chosen in (games[-100:], [row for row in games if int(row["frames"]) > 4_500_000]):
        scores = [float(row["score"]) for row in chosen]
        error = statistics.stdev(scores) / len(scores) ** 0.5
        cells.append(f"{statistics.fmean(scores):.1f} ± {error:.1f}")
    assert f"{run}/curve.png) | {' | '.join(cells)} |" in RESULTS
