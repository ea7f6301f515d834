from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sleuth.checking.claims import TOO_LONG
from sleuth.checking.verdicts import NEW_WORDING, NO_SOURCE, REVERSED, STRUCK
from sleuth.text.citations import find_citations
from tests.support.claims import as_sources, checked_by_code

SOURCES = {
    1: [
        "Quill manual",
        "Limits\nThe median latency of a lookup is 12 ms. A table can have at most 32,766 columns. "
        "The cache holds 1,523,000 entries. The page size is 4096 bytes.",
        "Use quill.open_store() or the --dry-run option. A closed store cannot be reopened by "
        "a reader. Snapshots are copied to the archive. See https://quill.example/faq for more.",
    ],
    2: [
        "History of Quill",
        "Quill was written by Maria Okafor in Lisbon, with help from Daniel Weiss. Version 3.12 "
        'came out on March 5, 2021. She called it "a small store for large ideas".',
    ],
    3: ["Inkwell", "Inkwell answers a lookup in 48 ms. It keeps five replicas."],
    4: [
        "Query result",
        "| region | orders |\n|---|---|\n| north | 130 |\n| south | 270 |\n| west | 600 |",
    ],
}
URLS = {1: "https://quill.example/manual", 2: "https://quill.example/history"}


def check_all(answer, question="Tell me about Quill.", sources=SOURCES, **options):
    return checked_by_code(answer, question, as_sources(sources, URLS), **options)


def faults(checked):
    return [fact.text for fact in checked.open_facts]


def check(answer, *args, **options):
    return check_all(answer, *args, **options)[-1]


@pytest.mark.parametrize(
    "claim",
    [
        "A lookup takes 12 ms [1].",
        "A lookup takes twelve milliseconds [1].",
        "A lookup takes 0.012 s [1].",
        "- **Lookup Speed:** 12 ms [1]",
        "Step 1: open the store [1].",
        "Step 6: open the store (step 2) [1].",
        "Alternatively, use the --dry-run option [1].",
        "Quill was written by Mařia Okafor [2].",
        "Call one of the `quill.open_*()` functions [1].",
        "Tables are limited to 32766 columns [1].",
        "Tables are limited to 0x7FFE columns [1].",
        "Tables may have more than 32,000 columns [1].",
        "The cache has room for 1.5 million entries [1].",
        "Pages are 4 KiB [1].",
        "Pages are 2^12 bytes [1].",
        "Inkwell keeps 5.0 replicas [3].",
        "Quill 3.12 was released on 2021-03-05 [2].",
        "Quill 3 was out in March 2021 [2].",
        "Okafor's store is “a small store for large ideas” [2].",
        'She called it "a small store ... large ideas" [2].',
        "Call `open_store(path)` or pass `--dry-run` [1].",
        "A reader is unable to reopen a closed store [1].",
        "Quill has two authors: Maria Okafor and Daniel Weiss [2].",
        "Eine Tabelle kann höchstens 32.766 Spalten haben, und die Latenz ist 12 ms [1].",
        "Der Abruf dauert 12 Millisekunden [1].",
        "Une table a au plus 32 766 colonnes et le cache 1,5 million d'entrées [1].",
        "Độ trễ trung vị của một lần tra cứu là 12 ms [1].",
        "Quill được viết tại Bồ Đào Nha vào ngày 5 tháng 3 năm 2021 [2].",
        "一个表最多有32766列，缓存约152万条 [1]。",
        "3.12版于2021年3月5日发布 [2]。",
    ],
)
def test_a_true_claim_is_released_as_it_is(claim):
    checked = check(claim)
    assert (checked.verdict, checked.bullet + checked.text) == ("supported", claim)
    assert checked.support


@pytest.mark.parametrize(
    ("claim", "problem"),
    [
        ("A lookup takes 200 ms [1].", "200 ms"),
        ("A lookup takes 120 ms [1].", "120 ms"),
        ("A lookup takes 12 s [1].", "12 s"),
        ("A lookup takes -12 ms [1].", "-12 ms"),
        ("A lookup takes thirteen milliseconds [1].", "thirteen milliseconds"),
        ("A table can have 766 columns [1].", "766"),
        ("A table can have 32.766 columns [1].", "32.766"),
        ("The cache holds 1.5 billion entries [1].", "1.5 billion"),
        ("Version 3.1 came out in 2021 [2].", "3.1"),
        ("Version 3.12.4 came out in 2021 [2].", "3.12.4"),
        ("It came out on May 3, 2021 [2].", "May 3, 2021"),
        ("It came out on March 12, 2021 [2].", "March 12, 2021"),
        ("Quill was written by Peter Novak [2].", "Peter Novak"),
        ("Quill was written by Maria Weiss [2].", "Maria Weiss"),
        ("- **Peter Novak:** wrote Quill [2]", "Peter Novak"),
        ("它的作者是 Peter Novak，版本是3.12 [2]。", "Peter Novak"),
        ("Quill was written by Maria Okafor in Inkwell, with help from Daniel Weiss.", "Inkwell"),
        ("Quill was written in 3 years [2].", "3 years"),
        ("Quill uses Redis per lookup.", "Redis"),
        ("Quill uses MIT Scheme.", "MIT Scheme"),
        ("Inkwell keeps 5 GB [3].", "5 GB"),
        ("It is " + "12, " * 200, TOO_LONG),
        ("Microsoft created Quill [2].", "Microsoft"),
        ('She called it "a large store for small ideas" [2].', "a large store for small ideas"),
        ("Use quill.open_shop() [1].", "quill.open_shop()"),
        ("Use the `--dry` option [1].", "--dry"),
        ("Độ trễ của một lần tra cứu là 200 ms [1].", "200 ms"),
        ("查找延迟是12秒 [1]。", "12秒"),
        ("Man öffnet die Datei mit der Funktion open_shop [1].", "open_shop"),
        ("The median latency of a lookup is 48 ms [1].", "48 ms"),
        ("The north region had 270 orders [4].", "270"),
        ("A closed store can be reopened by a reader [1].", REVERSED),
        ("Snapshots are not copied to the archive [1].", REVERSED),
        ("## Lookups in 200 ms", "200 ms"),
        ("The sources do not say why a lookup takes 200 ms.", "200 ms"),
        ("Lookups take 200 ms for these reasons:", "200 ms"),
        ("- A lookup takes 12 ms [1]. The cache holds 77 entries [1].", "77"),
        ("A lookup takes 12\u200b0 ms [1].", "120 ms"),
    ],
)
def test_a_false_claim_is_caught(claim, problem):
    checked = check(claim)
    assert checked.verdict == "withheld"
    assert problem in checked.reason


@pytest.mark.parametrize(
    ("written", "repaired"),
    [
        ("A lookup takes 12 ms.", "A lookup takes 12 ms [1]."),
        ("A lookup takes 12 ms [7].\n\n", "A lookup takes 12 ms [1].\n\n"),
        ("A lookup takes 12 ms. [2] ", "A lookup takes 12 ms. [1] "),
        ("A lookup takes 12 ms【1】.", "A lookup takes 12 ms [1]."),
        ("A lookup takes 12 ms (source 1).", "A lookup takes 12 ms [1]."),
        ("Source 1 says a lookup takes 12 ms.", "Source [1] says a lookup takes 12 ms."),
        ("Snapshots go to the archive [3].", "Snapshots go to the archive [1]."),
        (
            "Lookups take 12 ms, or 48 ms in Inkwell [1].",
            "Lookups take 12 ms, or 48 ms in Inkwell [1][3].",
        ),
        ("  2. Pages are 4096 bytes\n", "  2. Pages are 4096 bytes [1]\n"),
        ("Page sizes are at https://made.up/x [1].", "Page sizes are at (link removed) [1]."),
        ("32766", "32766 [1]"),
        ("Pages are [4096 bytes](https://made.up/x).", "Pages are 4096 bytes [1]."),
        ("Pages are 4096 bytes (https://made.up/x).", "Pages are 4096 bytes [1]."),
        ("Pages are 4096 bytes https://quill.example/faq?q=secret.", "Pages are 4096 bytes [1]."),
        ("```\nquill.open_store()\n```", "```\nquill.open_store()\n```\n[1]\n\n"),
    ],
)
def test_citations_and_links_are_repaired(written, repaired):
    checked = check(written)
    assert (checked.bullet + checked.text, checked.verdict) == (repaired, "supported")


def test_links_from_the_evidence_stay():
    claim = (
        "The [manual](https://quill.example/manual#top) points to https://quill.example/faq [1]."
    )
    assert check(claim).text == claim


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("Quill takes 12 ms and Inkwell 48 ms, a difference of {} ms [1][3].", "36", "35"),
        ("Quill takes 12 ms [1]. Inkwell takes 48 ms [3]. So Quill is {} times faster.", "4", "6"),
        ("At 12 ms against 48 ms, Quill's latency is {}% lower [1][3].", "75", "70"),
        ("The regions had {} orders in total [4].", "1,000", "1,100"),
        ("The south had {} more orders than the north [4].", "140", "150"),
        ("The west had 600 orders, {}% of all [4].", "60", "65"),
        ("1,523,000 entries × 4096 bytes is about {} GB [1].", "6.2", "7.2"),
        ("There are {} regions [4].", "three", "seven"),
    ],
)
def test_a_computed_figure_must_be_computed_correctly(answer, right, wrong):
    assert check(answer.format(right)).verdict == "supported"
    assert check(answer.format(wrong)).verdict == ("unverified" if wrong.isalpha() else "withheld")


def test_a_number_is_not_excused_by_arithmetic_that_the_sentence_does_not_speak_of():
    assert faults(check("Quill takes 12 ms, Inkwell 48 ms and a write 60 ms.")) == ["60 ms"]


def test_a_computed_figure_cites_its_operands():
    answer = "Quill takes 12 ms [1]. Inkwell takes 48 ms [3]. The difference is 36 ms."
    assert set(check(answer).cited) == {1, 3}


@pytest.mark.parametrize(
    ("question", "answer", "released"),
    [
        (
            "Why does a lookup take 200 ms?",
            "A lookup takes 200 ms because of the cache [1].",
            False,
        ),
        ("Why does a lookup take 200 ms?", "A lookup takes 12 ms, not 200 ms [1].", True),
        ("Who wrote Quill?", "Novak is the author of Quill [2].", False),
        ("Who wrote Quill?", "Okafor is the author of Quill [2].", True),
        ("Where are snapshots copied to?", "Snapshots are copied to the cloud [1].", False),
        ("Does a lookup take 200 ms?", "Yes.", False),
        ("Does a lookup take 200 ms?", "No.", True),
        ("Does a lookup take 12 ms?", "Yes.", True),
        ("Did Peter Novak write Quill?", "Peter Novak wrote Quill [2].", False),
        ("Where did Peter Novak write Quill?", "Peter Novak wrote Quill in Lisbon [2].", False),
        ("What is the page size on Debian?", "On Debian the page size is 4096 bytes [1].", True),
        ("How big are 20 pages?", "For 20 pages of 4096 bytes, the total is 81,920 bytes.", True),
    ],
)
def test_the_question_is_no_evidence(question, answer, released):
    checked = check(answer, question)
    assert (not checked.is_doubted) == released
    assert checked.cited or not released


@pytest.mark.parametrize(
    "remark",
    [
        "## Key Findings And Outlook\n",
        "There are three main limits:\n",
        "The sources do not say whether Zephyr 9.1 is supported.",
        "I could not find the price.",
        "---\n",
        "You told me that you work at Initech.",
    ],
)
def test_a_remark_needs_no_source(remark):
    checked = check(remark, "Is Zephyr 9.1 supported?", context="I work at Initech.")
    assert (checked.bullet + checked.text, checked.cited, checked.is_doubted) == (remark, [], False)
    assert not checked.is_claim


def test_rows_may_be_numbered_but_only_in_order():
    rows = check_all("| # | Store |\n|-|-|\n| 1 | Quill |\n| 2 | Inkwell |\n| 9 | Quill |")
    assert [faults(row) for row in rows[2:]] == [[], [], ["9"]]


def test_an_acronym_may_be_spelled_out_and_a_name_shortened():
    sources = {1: ["", "The GIL was studied at the University of California."]}
    assert not check("UC studied the Global Interpreter Lock.", sources=sources).is_doubted
    assert not check("GILs were studied.", sources=sources).is_doubted
    assert check("UT studied the Global Import Hook.", sources=sources).is_doubted


def test_rows_without_outer_bars_are_rows_too():
    sources = {1: ["Result", "name | n\nalpha | 10\nbeta | 25\ngamma | 40"]}
    assert check("The total is 75.", sources=sources).verdict == "supported"
    assert faults(check("Alpha has 40.", sources=sources)) == ["40"]


def test_a_table_is_checked_row_by_row():
    rows = check_all("| Store | Typical Delay |\n|---|---|\n| Quill | 12 ms |\n| Inkwell | 9 ms |")
    assert [row.is_claim for row in rows] == [False, False, True, True]
    assert [faults(row) for row in rows] == [[], [], [], ["9 ms"]]
    assert rows[2].text == "| Quill | 12 ms [1] |\n"


@pytest.mark.parametrize(
    "listing",
    [
        "Sources:\n[1] Quill manual. Online at https://made.up\n[7] Other\n",
        "## References\n\n1. Quill manual\n2. Other\n",
        "**Source:** [1]\n",
        "[1]: https://made.up\n",
    ],
)
def test_the_models_own_source_list_is_dropped(listing):
    pieces = check_all(f"A lookup takes 12 ms [1].\n\n{listing}\nPages are 4096 bytes [1].")
    assert (
        "".join(p.text for p in pieces) == "A lookup takes 12 ms [1].\n\nPages are 4096 bytes [1]."
    )


@pytest.mark.parametrize("claim", ["It is fast [1].", "Yes.", "Nó là một kho dữ liệu của họ."])
def test_without_sources_no_claim_is_released(claim):
    checked = check(claim, sources={})
    assert checked.is_doubted
    assert not checked.cited


@given(st.integers(13, 10**12).filter(lambda n: n != 48), st.sampled_from(["{}", "{:,}", "{}.0"]))
def test_only_the_sources_value_passes(value, spelling):
    claim = f"The median latency is {spelling.format(value)} ms [1]."
    assert check(claim).is_doubted
    assert not check(claim, sources={1: ["", f"The median latency is {value} ms."]}).is_doubted


FRAGMENTS = [
    *["0", "12", "1e999", "2^999", "0x", "3.12", ",", ".", ".5", "ms", "%", "million", "İ", "ſix"],
    *["total", "times", "[1]", "[9]", "【2】", "`", "```", "|", "#", "-"],
    *['"', "Quill", "Sources:", "(", ")", "http://a", "March", "٣", "²", "万", " ", " ", "\n"],
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join))
def test_any_text_can_be_checked_against_any_text(text):
    for sources in (SOURCES, {1: [text, text]}):
        for checked in check_all(text, text, sources):
            assert set(checked.cited) <= set(sources)
            assert bool(checked.support) == (checked.verdict == "supported")
            for each in checked.support:
                assert any(each.quote in passage for passage in sources[each.n][1:])
            assert {n for c in find_citations(checked.text) for n in c.numbers} <= set(sources)


def test_a_value_may_stand_a_sentence_away_from_the_identifiers_that_name_it():
    passage = (
        "Options > key_rounds\nHow often the key is hashed. It must be between 16 and 90210.\n"
        "Applies to: quill_seal_file, only with key_mode=3"
    )
    claim = "The largest key_rounds for quill_seal_file is 90210."
    assert not check(claim, sources={1: ["Sealing", passage]}).is_doubted


@pytest.mark.parametrize(
    ("term", "question", "passes"),
    [
        ("in Quill 15", "How long does a lookup take in Quill 15?", True),
        ("in two-phase mode", "How long does a lookup take in two-phase mode?", True),
        ("in Quill 16", "How long does a lookup take in Quill 15 with 16 cores?", False),
    ],
)
def test_a_number_within_a_term_of_the_question_may_be_repeated(term, question, passes):
    assert (not check(f"A lookup {term} takes 12 ms [1].", question).is_doubted) is passes


def test_the_pieces_of_one_name_do_not_outweigh_the_statement_that_holds_the_value():
    sources = {
        1: ["Log format", "The log format version number is always 3007."],
        2: ["Headers", "In QuillDB the log format version number flag is 2."],
    }
    claim = "In QuillDB, expect the log format version number 3007."
    assert not check(claim, sources=sources).is_doubted


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("Bananas ripen quickly inside paper bags [1].", NO_SOURCE),
        ("Snapshots are encrypted nightly and shipped offsite by couriers [1].", NEW_WORDING),
        ("The sources do not mention writes, so Quill sells customer records.", NO_SOURCE),
        ("```python\nquill.open_shop()\n```", "no source has “open_shop()”"),
    ],
)
def test_a_doubt_without_an_invented_value_leaves_a_claim_unverified(claim, reason):
    checked = check(claim)
    assert (checked.verdict, checked.reason, checked.support) == ("unverified", reason, ())


@pytest.mark.parametrize(
    ("theirs", "same", "other"),
    [
        ("50 mcg", "50 µg", "50 mg"),
        ("50 μg", "0.05 mg", "50 mg"),
        ("2 bar", "200 kPa", "2 psi"),
        ("5 mW", "5 milliwatts", "5 MW"),
        ("5 mg/kg", "5 mg per kg", "5 mg/day"),
        ("60 km/h", "60 kilometres per hour", "60 mph"),
        ("2 teaspoons", "2 tsp", "2 tablespoons"),
        ("10 pounds", "10 lb", "10 kg"),
        ("400 IU", "400 IU", "400 mg"),
        ("40 ppm", "40ppm", "40 ppb"),
        ("3 mSv", "3 mSv", "3 mGy"),
        ("90 requests per minute", "1.5 requests per second", "90 requests per second"),
        ("104 minutes", "1 hour 44 minutes", "1 hour 40 minutes"),
    ],
)
def test_a_unit_is_part_of_the_value(theirs, same, other):
    sources = {1: ["Leaflet", f"The usual amount is {theirs} for an adult."]}
    assert check(f"The usual amount is {same} [1].", sources=sources).verdict == "supported"
    assert check(f"The usual amount is {other} [1].", sources=sources).verdict == "withheld"


def test_an_unknown_measure_in_words_is_doubted_when_only_it_was_changed():
    sources = {1: ["Survey", "The northern fence is 40 chains long."]}
    assert check("The northern fence is 40 rods long [1].", sources=sources).is_doubted


def test_a_reason_names_what_the_source_has():
    assert check("A lookup takes 12 s [1].").reason == "the source has “12 ms”, not “12 s”"


@pytest.mark.parametrize(
    ("theirs", "ours", "verdict"),
    [
        ("Finland", "Finnish", "supported"),
        ("Europe", "European", "supported"),
        ("Mexico", "Mexican", "supported"),
        ("Sweden", "Swedish", "supported"),
        ("Australia", "Austrian", "withheld"),
        ("Slovenia", "Slovakian", "withheld"),
    ],
)
def test_a_place_stands_for_its_people(theirs, ours, verdict):
    sources = {1: ["", f"The author is a citizen of {theirs}."]}
    assert check(f"The author is a {ours} citizen [1].", sources=sources).verdict == verdict


@pytest.mark.parametrize(
    "piece",
    [
        "```python\nquill.open_store(path, timeout=30)\n```",
        "Use `quill.open_store(path, timeout=30)` or the --dry-run option [1].",
        "With your 30 servers, a lookup takes 12 ms [1].",
        "If a lookup takes under 70 ms, the page size is 4096 bytes [1].",
        "The sources do not cover `quill.seal()` or Zephyr.",
        "The sources do not give prices. They also do not cover `quill.seal()`.",
        "**1. Open the store**",
        "2. **Open the store.** Use the --dry-run option [1].",
        "A `lookup`-heavy reader takes 12 ms [1].",
        "Only 46 of 200 rows were shown.",
        "As of 2031-05-09, a lookup takes 12 ms [1].",
    ],
)
def test_examples_gaps_and_what_was_given_are_released_unchanged(piece):
    question = "We have 30 servers and need lookups under 70 ms. Will Quill do?"
    checked = check_all(piece, question, notes=["Shown: 46 of 200 rows"], today=date(2031, 5, 9))
    assert not any(each.is_doubted for each in checked)
    assert "".join(each.bullet + each.text for each in checked) == piece


@pytest.mark.parametrize(
    "claim",
    [
        "A lookup takes 70 ms [1].",
        "The default is `timeout=45` [1].",
        "The cache holds 200 entries [1].",
        "Version 3.12 came out in 2031 [2].",
    ],
)
def test_what_was_given_is_no_evidence(claim):
    question = "We have 30 servers and need lookups under 70 ms. Will Quill do?"
    checked = check(claim, question, notes=["Shown: 46 of 200 rows"], today=date(2031, 5, 9))
    assert checked.verdict == "withheld"


def test_a_sources_date_and_author_may_be_repeated():
    [source] = as_sources({1: ["Notes", "A lookup takes 12 ms."]})
    claim = "Writing on 4 June 2019, Ida Brandt says that a lookup takes 12 ms [1]."
    assert checked_by_code(claim, "", [source])[0].verdict == "withheld"
    labelled = source.model_copy(update={"published": "2019-06-04", "author": "Ida Brandt"})
    [checked] = checked_by_code(claim, "", [labelled])
    assert [each.quote for each in checked.support] == ["A lookup takes 12 ms."]


@pytest.mark.parametrize(
    ("row", "is_sound"),
    [
        ("| north | 400 | 450 | +50 | +12.5% |", True),
        ("| south | 800 | 620 | −180 | −22.5% |", True),
        ("| **Total** | 1,200 | 1,070 | −130 | −10.8% |", True),
        ("| north | 400 | 450 | −50 | −12.5% |", False),
        ("| south | 800 | 620 | +180 | +22.5% |", False),
        ("| north | 400 | 450 | +50 | +11.1% |", False),
    ],
)
def test_a_table_may_work_out_changes_and_totals(row, is_sound):
    rows = (
        "| region | before | after |\n|---|---|---|\n| north | 400 | 450 |\n| south | 800 | 620 |"
    )
    table = f"| Region | Before | After | Change | % |\n|-|-|-|-|-|\n{row}"
    assert check(table, sources={1: ["Sales", rows]}).is_doubted is not is_sound


def test_the_writers_citation_stands_where_its_source_bears_the_claim():
    sources = {
        1: ["Backups", "A dump is consistent and can be restored into newer versions."],
        2: ["Notes", "A dump is consistent. Restore a dump into newer versions during upgrades."],
    }
    claim = "A dump is consistent and is restored into newer versions during upgrades [1]."
    assert check(claim, sources=sources).text == claim


LOCKING = {
    1: ["Quill", "Quill blocks every writer while a long snapshot is copied to the archive."],
    2: ["Inkwell", "Readers never wait."],
    3: ["Tea", "Green tea should steep briefly."],
}


@pytest.mark.parametrize(
    "form",
    [
        "| Topic | One | Other |\n|---|---|---|\n| Waiting | {} [1] | {} [{}] |",
        "{} [1], but {} [{}].",
        "- {} [1]; {} [{}]",
    ],
)
@pytest.mark.parametrize(("second", "is_kept"), [(2, True), (3, False)])
def test_each_citation_of_a_claim_is_judged_by_its_own_part(form, second, is_kept):
    first = "Every writer is blocked while a long snapshot is copied to the archive"
    checked = check(form.format(first, "readers never wait", second), sources=LOCKING)
    assert (f"[{second}]" in checked.text) == is_kept
    assert (second in {support.n for support in checked.support}) == is_kept


@pytest.mark.parametrize("order", [1, -1])
def test_a_source_that_code_adds_follows_the_part_that_it_supports(order):
    def claim(citations):
        parts = [f"Maria Okafor caps a table at 32,766 columns {citations}", "48 ms a lookup [3]"]
        return "; ".join(parts[::order]) + "."

    assert check(claim("[1]")).text == claim("[1][2]")


def test_the_support_is_the_sentence_that_says_it():
    [support] = check("Tables are limited to 32766 columns [1].").support
    assert (support.n, support.quote) == (1, "A table can have at most 32,766 columns.")


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("The team plan costs $39 a month [1].", "supported"),
        ("The office has 49 desks [1].", "supported"),
        ("The team plan costs $49 a month [1].", "withheld"),
        ("The team plan starts from $49 [1].", "withheld"),
        ("Der Preis ist 49 Dollar und wird nicht erstattet [1].", "withheld"),
        ("Notice takes 14 days [1].", "withheld"),
        ("The team plan was $49, and is now $39 [1].", "unverified"),
        ("The team plan used to cost $49 [1].", "unverified"),
        ("The team plan has dropped from $49 to $39 [1].", "unverified"),
        ("The team plan costs $39, not $49 [1].", "unverified"),
        ("The contact is Weiss [1].", "unverified"),
        ("Pets are welcome [1].", "unverified"),
    ],
)
def test_what_was_struck_out_is_doubted(claim, verdict):
    passages = [
        "The team plan costs (struck out: $49) $39 a month.",
        "The contact is (struck out: Weiss) Brandt.",
        "(struck out: Pets (small ones) are welcome. Notice takes 14 days.)",
    ]
    desks = ["The office has 49 desks."] if "Preis" not in claim else []
    checked = check(claim, sources={1: ["Terms", *passages, *desks]})
    assert (checked.verdict, checked.reason) == (verdict, STRUCK * checked.is_doubted)


@pytest.mark.parametrize(
    ("theirs", "same", "other"),
    [
        ("OR", "ORing", "XORing"),
        ("a bitwise or", "ORing", "XORing"),
        ("AND", "ANDed", "NANDed"),
        ("DELETE", "DELETing", "DROPping"),
        ("COMMIT", "COMMITted", "MERGEd"),
        ("XORed", "XOR", "NOR"),
        ("€5.1 million", "€5.1m", "€5.1bn"),
        ("€5.1 million", "EUR 5.1 million", "USD 5.1 million"),
        ("17:00", "5 pm", "7 pm"),
        ("5 pm", "17:00", "19:00"),
        ("Friday", "Fri", "Thu"),
        ("165 °F", "165°F (74°C)", "165°F (84°C)"),
        ("69 degrees", "69°F", "69 miles"),
        ("69 degrees Fahrenheit", "69 degrees", "69°C"),
        ('"(1) a key and (2) a row"', '"(1) a key and (2) a row"', '"(1) a key and (2) a page"'),
        ("10 miles", "16 km (10 miles)", "19 km (10 miles)"),
        ("pagesjaunes", "Pages Jaunes", "Pages Blanches"),
        ("the third quarter", "Q3", "Q1"),
        ("2023", "FY23", "FY2021"),
        ("a fall from 8% to 5%", "a drop from 8% to 5%", "a move from 5% to 8%"),
    ],
)
def test_another_form_of_the_same_thing_passes(theirs, same, other):
    sources = {1: ["Notes", f"The entry in the log stands for {theirs} in each case."]}
    claim = "The entry in the log stands for {} [1]."
    assert check(claim.format(same), sources=sources).verdict == "supported"
    assert check(claim.format(other), sources=sources).verdict == "withheld"


@pytest.mark.parametrize(
    "remark",
    [
        "I can't independently confirm that {} is current.",
        "I haven't been able to verify whether {} still holds.",
        "I'm not sure that {} is current.",
        "It's not clear whether {} is current.",
        "That {} is current cannot be independently verified.",
        "The sources do not explain {}; that is probably in the parts that were not shown [1].",
        "The pricing page doesn't say whether {} includes VAT.",
    ],
)
def test_a_sources_figure_may_be_called_uncertain(remark):
    assert check(remark.format("32,766")).verdict == "reasoning"
    assert check(remark.format("31,000")).verdict == "withheld"


def test_a_caveat_does_not_cast_doubt_on_the_claim_beside_it():
    claim = "A table has {0} columns [1], but I can't independently confirm that {0} is current."
    assert check(claim.format("32,766")).verdict == "supported"
    assert check(claim.format("31,000")).verdict == "withheld"


@pytest.mark.parametrize(
    ("option", "passes"), [("-Fp", True), ("-Fz", True), ("-Fq", False), ("-fp", False)]
)
def test_a_short_option_may_be_joined_to_its_value(option, passes):
    sources = {1: ["Options", "Use -F format, where p writes plain files. Use -z to compress."]}
    verdict = check(f"Use `{option}` to write plain files [1].", sources=sources).verdict
    assert verdict == ("supported" if passes else "withheld")


@pytest.mark.parametrize("opening", ["Below", "Above", "Within", "Outside"])
def test_a_preposition_before_a_name_is_no_first_name(opening):
    sources = {1: ["Levels", "At levels other than Serializable, a lock protects the rows."]}
    claim = check(f"{opening} Serializable, a lock protects the rows [1].", sources=sources)
    assert opening not in claim.reason


@pytest.mark.parametrize(
    "hedge",
    [
        " (I cannot confirm this)",
        ", which I can't verify",
        ", and the sources do not say why",
        " — the sources do not say why",
    ],
)
def test_a_hedge_does_not_hide_a_wrong_figure(hedge):
    sources = {1: ["Prices", "The Basic plan costs $10 a month. The Pro plan costs $25 a month."]}
    claim = "The Basic plan costs {} a month" + hedge + " [1]."
    assert check(claim.format("$25"), sources=sources).verdict in ("withheld", "unverified")
    assert check(claim.format("$10"), sources=sources).verdict != "withheld"


def test_what_a_program_does_not_show_is_no_remark():
    sources = {1: ["Sidebar", "Archived sections are shown in the sidebar."]}
    claim = check("Archived sections are not shown in the sidebar [1].", sources=sources)
    assert claim.verdict in ("withheld", "unverified")


@pytest.mark.parametrize(("theirs", "passes"), [("on Sun", True), ("when there is no sun", False)])
def test_a_short_weekday_has_a_capital(theirs, passes):
    sources = {1: ["Hours", f"The museum is closed on Monday, and the museum is closed {theirs}."]}
    claim = check("The museum is closed on Sunday [1].", sources=sources)
    assert (claim.verdict == "supported") == passes


def test_a_roman_one_is_not_the_writer():
    assert check("World War I soldiers did not have Velcro.").verdict == "withheld"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("The raffle was opened by Barack Obama [1].", "unverified"),
        ("The prize was given by Bob Warren [1].", "withheld"),
        ("For example, if your ticket is 47, you stay in the raffle.", "unverified"),
        ("Your ticket is 47, so you stay in the raffle.", "withheld"),
        ('The prize was "the best of year" [1].', "unverified"),
        ('The prize was "the worst of the year" [1].', "withheld"),
        ("Organisers expect 350 visitors this weekend.", "unverified"),
        ("Organisers expect 450 visitors this weekend.", "withheld"),
    ],
)
def test_what_need_not_be_invented_is_doubted_and_not_withheld(claim, verdict):
    passages = [
        "The raffle was opened by Obama. The prize was given by Elizabeth Warren.",
        "The hall seats 350.",
        "The prize was the best of the year.",
    ]
    assert check(claim, sources={1: ["Raffle", *passages]}).verdict == verdict


def test_a_change_may_leave_out_the_figure_that_it_started_from():
    sources = {1: ["Report", "Revenue rose from €4.2 million in 2022 to €5.1 million in 2023."]}
    claim = "Revenue grew about {}% to €5.1M [1]."
    assert check(claim.format(21), sources=sources).verdict == "supported"
    assert check(claim.format(31), sources=sources).verdict == "withheld"


def test_a_product_keeps_the_unit_of_its_operand():
    sources = {1: ["Plans", "A seat costs $15. The office has 3 seats."]}
    claim = "At $15 each, 3 seats cost {}45 [1]."
    assert check(claim.format("$"), sources=sources).verdict == "supported"
    assert check(claim.format("€"), sources=sources).verdict == "withheld"


def test_a_month_does_not_show_that_the_users_term_is_said_of_another():
    sources = {1: ["Forms", "The form is issued to all employees in April."]}
    claim = "The Annual Summary form is issued to all employees [1]."
    assert check(claim, "Who gets the annual summary?", sources).verdict != "withheld"


def test_todays_year_is_not_divided_to_reach_a_figure():
    sources = {1: ["Plans", "| Team | $45 |"]}
    checked = check("Team costs €45 per month [1].", sources=sources, today=date(2026, 1, 1))
    assert checked.verdict == "withheld"
