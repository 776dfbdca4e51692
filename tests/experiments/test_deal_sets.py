import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import CLASSIC, DATA, SCOUNDREL, STORMY, succeeds
from solitaire_core import InputError
from solitaire_core.registry import find_variant
from solitaire_experiments import solve_deals
from solitaire_experiments.evaluation.deal_sets import SEEDS, count_winnable, find_deals, unwinnable_file

DEALS = [7, 0, 2**64 - 1, 1234]
LINES = "".join(f"{deal}\n" for deal in DEALS)


def read(folder, content):
    (folder / "deals.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_deals(str(folder / "deals.csv")).array().tolist()


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.strip(),
        "deal\n" + LINES,
        "My 4 best deals, 2026\n\nDeal\n" + LINES,
        "# chosen by hand\n\n" + LINES.replace("\n", "  # why\n\n"),
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", ";;\n") + ";;\n",
        "".join(f',"{deal}",\n' for deal in DEALS),
        "".join(f"'{deal}\n" for deal in DEALS),
        LINES.replace("7\n", "7.0\n", 1),
        "row,deal,won\n" + "".join(f"{row},{deal},1\n" for row, deal in enumerate(DEALS)),
        ",deal\n" + "".join(f"{row},{deal}\n" for row, deal in enumerate(DEALS)),
        "Exported 2026-01-05 10:30 for Scoundrel-v0\n" + LINES,
        "# seed, deal, or whatever\n" + LINES,
        "seed;deal\n" + "".join(f"{row};{deal}\n" for row, deal in enumerate(DEALS)),
        "# games,deal,url\n" + "".join(f"#1,{deal},http://x/a;b\n" for deal in DEALS),
        "a title, 2026\nnote,Deal\n# a comment\n" + "".join(f'"a ""b"",\n3,4",{deal}\n\n' for deal in DEALS),
        "| deal | won |\n| --- | --- |\n" + "".join(f"| {deal} | 1 |\n" for deal in DEALS),
        "\tdeal\tnote\n" + "".join(f"0\t{deal}\t1,5 | it's\n" for deal in DEALS),
        *(separator.join(map(str, DEALS)) for separator in (", ", ",", " ", ";")),
        json.dumps(DEALS, indent=1),
        json.dumps({"seed": 3, "deals": list(map(str, DEALS))}),
        json.dumps([{"seed": 1, "deal": deal} for deal in DEALS]),
        ("Données\n" + LINES).encode("cp1252"),
        *(LINES.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
    ids=lambda content: ascii(content)[:20],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == DEALS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n1.8E+19\n", "line 2: '1.8E.19' looks rounded"),
        ("1,84467E+19\n", "line 1"),
        ("18446744073709500000\n", "line 1: .* looks rounded"),
        ("deal\n1,234\n", "line 2: .* is ambiguous"),
        ("1.000\n", "line 1: .* is ambiguous"),
        ("1,2\n", "line 1: .* is ambiguous"),
        ("-1\n2\n", "line 1: '-1' is not a deal"),
        ("1.5\n", "line 1: '1.5' is not a deal"),
        ("12O4\n5\n", "line 1: '12O4' is not a deal"),
        ("1\n#N/A\n", "line 2"),
        *((f"{value}\n5\n", "line 1: .* is not a deal") for value in ("NaN", "-inf", "n/a", "#DIV/0!")),
        ("deal\nabout 4\n5\n", "line 2: 'about 4' is not a deal"),
        ("name,deal\nfirst,unknown\nsecond,5\n", "line 2: .* is not a deal"),
        *((f"{first}\n5\n", "line 1: ") for first in ("4105 (the hard one)", "deal 4105", "the hard one: 4105")),
        ("deal\twon\n4,105\t1\n", "line 2: .* is ambiguous"),
        ("deal,won\n4,105,1\n", "line 2: .* is ambiguous"),
        ('deal,note\n1,"open\n2,x\n', "line 2: a quote"),
        ("deal,won\n1,1\n,0\n", "line 3: '' is not a deal"),
        ("deal,deal\n1,2\n", "line 2: .* is ambiguous"),
        ("1,2,3\n4,5,6\n", "line 1: .* is ambiguous"),
        ("name,deal\na,1\nb,2\nTotal,3\n", "line 4: 'Total,3' is not a deal"),
        ("105,117,120", "line 1: .* is ambiguous"),
        ("4.1e+03\n", "line 1: .* looks rounded"),
        ("9.007199254740994000e+15\n", "line 1: .* looks rounded"),
        ("[1,\n2 3]", "line 2: it begins as JSON"),
        ("[1, true]", "line 1: 'True' is not a deal"),
        ('{"deal": 1}\n{"won": 2}', "line 2: .* is not a deal"),
        ("1\ntwo\n", "line 2: 'two' is not a deal"),
        (f"{2**64}\n", "line 1: .* past the last deal"),
        ("5\n0:9\n", "line 2: deal 5 is already on line 1"),
        ("0:1000000000\n", "line 1: .* limit"),
        ("deal\n", "holds no deals"),
        (b"PK\x03\x04\x14\0\6\0" + bytes(range(255, 0, -1)), "workbook"),
    ],
)
def test_a_doubtful_file_is_refused_by_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0:1000000000", "limit is 100,000,000"),
        ("5:5", "empty"),
        ("-1:5", "START:STOP"),
        ("0:1e3", "START:STOP"),
        (f"0:{2**64 + 1}", "past the last deal"),
        ("tset", "Did you mean 'test'"),
        ("100", "100:101"),
    ],
)
def test_a_wrong_set_is_named(text, message):
    with pytest.raises(InputError, match=message):
        find_deals(text)


def test_a_long_deal_may_end_in_zeros_if_the_file_shows_that_it_is_exact(tmp_path):
    assert read(tmp_path, f"{10**19}\n{10**19 + 1}\n") == [10**19, 10**19 + 1]
    assert read(tmp_path, f"+{10**19}\n") == [10**19]


def test_a_range_reaches_the_last_deal():
    assert find_deals(f"{2**64 - 2}:{2**64}").array().tolist() == [2**64 - 2, 2**64 - 1]


def test_the_named_sets():
    assert (find_deals("dev").numbers, find_deals("test").numbers) == (
        range(1_100_000, 1_110_000),
        range(1_000_000, 1_100_000),
    )
    hard = find_deals("hard")
    assert count_winnable(find_variant(SCOUNDREL), hard) == len(hard) == 1000
    assert hard.array().min() >= 1_000_000


@pytest.mark.xdist_group("solver")
@pytest.mark.parametrize("env_id", ["Scoundrel-v0", "ScoundrelClassic-v0"])
def test_the_published_verdicts_are_the_solvers(env_id):
    solutions = solve_deals(env_id, range(1_100_000, 1_100_200))
    published = find_deals(str(unwinnable_file(SEEDS, "dev", env_id))).array()
    unwinnable = [deal for deal, solution in solutions.items() if solution.verdict != "winnable"]
    assert unwinnable == published[published < 1_100_200].tolist() == [1_100_172, 1_100_189]


def test_a_ceiling_needs_published_deals_and_the_ids_own_rules():
    assert count_winnable(find_variant(CLASSIC, {"max_health": 20}), find_deals("1100100:1100200")) == 98
    for variant, deals in [
        ((SCOUNDREL, {"start_health": 9}), "dev"),
        ((SCOUNDREL,), "1109999:1110001"),
        ((STORMY,), "dev"),
    ]:
        assert count_winnable(find_variant(*variant), find_deals(deals)) is None


@pytest.mark.parametrize("path", sorted((DATA / "deals").iterdir()), ids=lambda path: path.name)
def test_files_that_were_once_misread(path):
    if line := {"thousands.tsv": 2, "note-on-first-line.txt": 1}.get(path.name):
        with pytest.raises(InputError, match=f"line {line}: "):
            find_deals(str(path))
    else:
        assert find_deals(str(path)).array().tolist() == [4105, 4117, 4120]


@pytest.mark.xdist_group("solver")
@pytest.mark.parametrize("form", [[], ["--jsonl"]])
@pytest.mark.parametrize("deals", [range(75, 78), range(7, 8)])
def test_the_solvers_output_is_a_file_of_deals(tmp_path, form, deals):
    output = succeeds("solve", "--env", SCOUNDREL, "--deals", f"{deals.start}:{deals.stop}", *form)
    assert read(tmp_path, output) == list(deals)


NOTES = st.text(' ,;|\t\n"#/[]{}=-.:01ab\xe9', max_size=6)


@settings(max_examples=400)
@given(
    st.lists(st.tuples(NOTES, NOTES), min_size=4, max_size=4), st.sampled_from(",;\t"), st.integers(0, 2), st.booleans()
)
def test_any_valid_csv_with_a_deal_column_reads_right(tmp_path, notes, delimiter, column, quoted):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL)
    for deal, others in zip(["deal", *DEALS], [("seed", "win rate, %"), *notes], strict=True):
        writer.writerow([*others[:column], deal, *others[column:]])
    assert read(tmp_path, text.getvalue()) == DEALS
