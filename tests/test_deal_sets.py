import json

import pytest

from helpers import CLASSIC, DATA, SCOUNDREL, STORMY
from solitaire_core import InputError
from solitaire_core.registry import find_rules
from solitaire_experiments.deal_sets import SEEDS, count_winnable, find_deals, unwinnable_file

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
        ("1\n1.8E+19\n", "line 2: 1.8E.19 looks rounded"),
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
        ("deal\nabout 4\n5\n", "line 2: 'about 4' is under the header"),
        ("name,deal\nfirst,unknown\nsecond,5\n", "line 2: .* is under the header"),
        ("1\ntwo\n", "line 2: 'two' is not a deal"),
        (f"{2**64}\n", "line 1: .* past the last deal"),
        ("5\n0:9\n", "line 2: deal 5 is already on line 1"),
        ("0:1000000000\n", "line 1: .* limit"),
        ("deal\n", "holds no deals"),
        (b"PK\x03\x04", "workbook"),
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
        range(10_000),
        range(1_000_000, 1_100_000),
    )
    hard = find_deals("hard")
    assert count_winnable(find_rules(SCOUNDREL), hard) == len(hard) == 1000
    assert hard.array().min() >= 1_000_000


@pytest.mark.parametrize("env_id", ["Scoundrel-v0", "ScoundrelClassic-v0"])
def test_the_published_verdicts_match_a_separate_solvers(env_id):
    expected = json.loads((DATA / "winnable.json").read_text())["unwinnable"][env_id]
    assert find_deals(str(unwinnable_file(SEEDS, "dev", env_id))).array().tolist() == expected


def test_a_ceiling_needs_published_deals_and_the_ids_own_rules():
    assert count_winnable(find_rules(CLASSIC, {"max_health": 20}), find_deals("0:100")) == 99
    for rules, deals in [
        ((SCOUNDREL, {"start_health": 9}), "dev"),
        ((SCOUNDREL,), "9999:10001"),
        ((STORMY,), "dev"),
    ]:
        assert count_winnable(find_rules(*rules), find_deals(deals)) is None
