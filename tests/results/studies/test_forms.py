"""The same answers, as each tool writes them. The tools' files are imitated here, with invented items."""

import json
import shlex

import pandas as pd
import pytest

from tests.support.cli import memetrics
from tests.support.files import write_folder

ITEMS = ["m-1", "m-2", "m-3", "m-4", "m-5"]
# By annotator: the items in the order shown, the best and the worst.
ANSWERS = [
    ("ann", [3, 0, 1, 2], 0, 3),
    ("ann", [1, 2, 3, 4], 1, 2),
    ("bob", [4, 0, 2, 1], 0, 2),
    ("bob", [0, 3, 4, 1], 4, 3),
]
SCORES = {"m-1": 2 / 3, "m-2": 1 / 4, "m-3": -2 / 3, "m-4": -2 / 3, "m-5": 1 / 3}


def each_answer(cells):
    """`cells` gets the annotator, the tuple's number, its items, and the positions of best and worst."""
    return [
        cells(who, number, [ITEMS[item] for item in shown], shown.index(best), shown.index(worst))
        for number, (who, shown, best, worst) in enumerate(ANSWERS)
    ]


def as_csv(rows):
    return pd.DataFrame(rows, dtype=object).to_csv(index=False)


def as_lines(rows):
    return "\n".join(map(json.dumps, rows))


def long_form(best=1, worst=-1, neither=0):
    def rows(who, number, items, *chosen):
        marks = [dict(zip(chosen, (best, worst), strict=True)).get(place, neither) for place in range(4)]
        return [{"id": who, "block": number % 2, "label": i, "value": m} for i, m in zip(items, marks, strict=True)]

    return as_csv([row for place in zip(*each_answer(rows), strict=True) for row in place])


def qualtrics(order, most="2", least="1"):
    texts = {"StartDate": "Start Date", "Status": "Response Type", "ResponseId": "Response ID"}
    texts |= {f"Q9_{n}": f"How are you - {n}" for n in (1, 2, 3)}
    rows = {who: {"Status": 0, "ResponseId": who, "Q9_1": 1, "Q9_2": 2, "Q9_3": 2} for who in ("ann", "bob")}
    for number, (who, shown, best, worst) in enumerate(ANSWERS):
        name = f"Q{number % 2 + 1}"
        texts |= {f"{name}_{n}": f"Best or worst? - {item}" for n, item in enumerate(ITEMS, 1)}
        rows[who] |= {f"{name}_{best + 1}": most, f"{name}_{worst + 1}": least, **order(name, shown)}
    texts |= {header: "Best or worst? - Display Order" for row in rows.values() for header in row.keys() - texts.keys()}
    preview = rows["ann"] | {"Status": 1, "ResponseId": "owner"}
    return as_csv([texts, {header: json.dumps({"ImportId": header}) for header in texts}, *rows.values(), preview])


def by_number(name, shown):
    return {f"{name}_DO": "|".join(str(item + 1) for item in shown)}


def by_text(name, shown):
    return {f"{name}_DO": "|".join(ITEMS[item] for item in shown)}


def by_rank(name, shown):
    return {f"{name}_DO_{item + 1}": rank for rank, item in enumerate(shown, 1)}


def potatos(items):
    return [{"source_id": item, "text": "words", "position": "ABCD"[place]} for place, item in enumerate(items)]


def letters(best, worst):
    return {"best": "ABCD"[best], "worst": "ABCD"[worst]}


def listed(write):
    return as_csv(each_answer(lambda who, _, items, b, w: {"items": write(items), "best": items[b], "worst": items[w]}))


def wide(headers, best="Best", worst="Worst"):
    return as_csv(
        each_answer(lambda _, __, items, b, w: dict(zip(headers, items, strict=True)) | {best: b + 1, worst: w + 1})
    )


FOUR = ["Item1", "Item2", "Item3", "Item4"]
TWO_QUESTIONS = qualtrics(by_number).replace("Best or worst?", "Rudest?", 5)
CODES = "--map 2=best --map 1=worst"
FORMS = {
    "bwsTools": (long_form(), ""),
    "long, by floats": (long_form(1.0, -1.0, 0.0), ""),
    "long, by words": (long_form("Best", "Worst", ""), ""),
    "long, by other codes": (long_form(2, 1), CODES),
    "Qualtrics": (qualtrics(by_number), CODES),
    "Qualtrics with choice text": (qualtrics(by_text, "Most funny", "Least funny"), ""),
    "Qualtrics with ranks": (qualtrics(by_rank), CODES),
    **{
        f"Qualtrics, a hyphen in the question, {order.__name__}": (qualtrics(order).replace(" or ", " - or "), CODES)
        for order in (by_number, by_text, by_rank)
    },
    "Potato": (
        as_lines(
            each_answer(lambda _, n, i, *c: {"id": n, "_bws_items": potatos(i), "annotation": {"fun": letters(*c)}})
        ),
        "",
    ),
    "Potato's JSON export": (
        as_lines(
            each_answer(lambda who, n, _, *c: {"instance_id": f"t{n}", "user_id": who, "labels": {"f": letters(*c)}})
        ),
        "--tuples items.parquet",
    ),
    "Potato's CSV export": (
        as_csv(each_answer(lambda _, n, __, b, w: {"instance_id": f"t{n}", "f.best": "ABCD"[b], "f.worst": "ABCD"[w]})),
        "--tuples items.parquet",
    ),
    **{f"a list by {sign!r}": (listed(sign.join), "") for sign in ("|", "; ", ",")},
    "a list from R": (listed(lambda items: f"c({json.dumps(items)[1:-1]})"), ""),
    "a list from SQL": (listed(lambda items: f"{{{','.join(items)}}}"), ""),
    "a time beside the items": (wide(FOUR).replace("Worst", "Worst,time_0"), ""),
    "Qualtrics, two questions chosen": (TWO_QUESTIONS, f"{CODES} --column item=Q1_*,Q2_*"),
    "a list in JSON": (listed(json.dumps), ""),
    "a list from pandas": (listed(str).replace("items", "shown"), "--column item=shown"),
    "SemRel": (wide([f"pair_{n}" for n in range(1, 5)], "Most_Related", "Least_Related"), ""),
    "MTurk": (wide([f"Input.text{n}" for n in range(4)], "Answer.funniestBest", "Answer.funniestWorst"), ""),
}


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuples = each_answer(lambda _, n, items, *__: {"item_id": f"t{n}", "_bws_items": json.dumps(potatos(items))})
    pd.DataFrame(tuples).to_parquet("items.parquet")

    def score(text, options=""):
        write_folder(tmp_path, {"answers": text})
        return memetrics("bws", "score", "answers", *shlex.split(options)).json

    return score


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scores(score, form):
    found = score(*FORMS[form])
    assert {row["item"]: row["score"] for row in found["scores"]} == pytest.approx(SCORES, abs=1e-6)
    assert found["judgments"] == 4


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (wide(["Itme1", *FOUR[1:]]), "", "'Itme1'"),
        (wide([*FOUR[:3], "Iten4"]), "", "'Iten4'"),
        (wide([*FOUR[:3], "Iten4"]), "--column item=Item*", "'Iten4'"),
        (wide(["Item1", "second", *FOUR[2:]]), "", "'second'"),
        (wide(["Item1", "Item22", *FOUR[2:]]), "", "'Item22'"),
        (wide(["ItemA", "ItemB", "ItemC", "ItmeD"]), "", "'ItmeD'"),
        *((wide([*FOUR[:3], last]), "", repr(last)) for last in ("Item", "Item Four", "it4", "Option4")),
        (TWO_QUESTIONS, CODES, "For 'Rudest?': --column 'item=Q1_*'"),
        (qualtrics(by_number).replace("m-5", "[Field-5]"), CODES, "placeholders"),
        (long_form().replace("id,", "pid,") * 2, "", "--column annotator="),
        (wide(FOUR), CODES, "--map is for"),
        (long_form(2, 1), "", "'0', '1', '2'"),
        (long_form(2, 1), "--map 2=good", "'good'"),
        (qualtrics(lambda *_: {}), CODES, "viewing order"),
        (FORMS["Potato's CSV export"][0], "", "--tuples"),
        ("items,best,worst\n" + '"a,b,c",1,2\n"a,b,c, or d",1,3\n', "", "their number of ','"),
        (
            "a1,a2,best_fun,worst_fun,best_odd,worst_odd\nx,y,1,2,2,1\n",
            "",
            "--column best=best_odd --column worst=worst_odd",
        ),
    ],
)
def test_doubt_is_refused_with_its_cause(score, text, options, cause):
    assert cause in score(text, options)["error"]


def test_a_tuple_without_one_best_and_one_worst_costs_that_tuple(score):
    found = score(long_form() + "cy,1,m-1,1\ncy,1,m-2,1\ncy,1,m-3,-1\n")
    assert (found["judgments"], found["odd"]) == (4, {"cannot be read, and are left out": 1})
