"""Sources' columns are text. One that holds dates is compared as dates."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from ...storage.errors import InputError, quoted

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(?:\d\d){1,2}"
_IN_WORDS = rf"(?:\w+,? )?(?:\d\d?\w*[-. ]+{_MONTH}|{_MONTH} +\d\d?\w*)[-, ]+\d\d+"
_DATE = rf"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_IN_WORDS})(?:$|[T ,:])"
_PLAIN_DATE = re.compile(r"\d{4}-\d\d?-\d\d?([ T]\d\d:[\d:.]+(Z|\+00:?00)?)?")
_YEAR_AT_EITHER_END = r"\d\d-\d\d-\d\d(?:$|[T ])"
_SECONDS_SINCE_1970 = re.compile(r"\d{9,10}(\.\d+)?")


def is_date(text: str) -> bool:
    return bool(re.match(_DATE, text))


def is_plain_date(text: str) -> bool:
    """Tells whether it is written as DuckDB reads dates."""
    return bool(_PLAIN_DATE.fullmatch(text))


def hold_dates(texts: pa.ChunkedArray) -> bool:
    """Tells whether most of the texts with a digit are dates."""
    with_digits = texts.filter(pc.match_substring_regex(texts, r"\d"))
    return bool(pc.sum(pc.match_substring_regex(with_digits, f"^{_DATE}"), min_count=0).as_py() > len(with_digits) / 2)


def as_dates(name: str, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Returns a column as times in UTC. A word such as `unknown` is null. What could be misread is refused."""
    written = pd.Series(pc.unique(texts).drop_null().to_pylist(), dtype=object)
    written = written[written.str.contains(r"\d")]
    for text in written[written.str.match(_YEAR_AT_EITHER_END)]:
        advice = _other_way(name, "%y-%m-%d" + _time_form(text[8:]))
        cause = f"In {name}, the year could be first or last, as in {quoted(text)}."
        raise InputError(f"{cause} {advice} That is for the year first; for the day first, swap %y and %d.")
    has_year_last = written.str.match(_YEAR_LAST)
    is_day_first = _is_day_first(name, written[has_year_last])
    dates = pd.concat([_parsed(written[has_year_last], is_day_first), _parsed(written[~has_year_last], False)])
    dates = dates.reindex(written.index).where(written.str.match(_DATE))
    for text in written[dates.isna()]:
        raise InputError(f"{name} holds {quoted(text)}, which cannot be read as a date. {_advice_on(name, text)}")
    return pa.array(dates, pa.timestamp("us")).take(pc.index_in(texts, pa.array(written, pa.string())))


def require_plain_dates(name: str, typed: Sequence[str]) -> None:
    """DuckDB would take `01/09/19` for a day in the year 1."""
    for text in typed:
        if not is_plain_date(text):
            raise InputError(
                f"{name} holds dates. In place of {quoted(text)}, write a whole one with its year first, as in "
                "'2019-09-01' or '2019-09-01 18:30'."
            )


def _parsed(texts: "pd.Series[str]", is_day_first: bool) -> "pd.Series[pd.Timestamp]":
    dates = pd.to_datetime(texts, format="mixed", dayfirst=is_day_first, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).dt.as_unit("us")


def _is_day_first(name: str, texts: "pd.Series[str]") -> bool:
    """A number above 12 is no month, and that settles the order for the whole column."""
    numbers = texts.str.extract(_YEAR_LAST).astype(int)
    shows_day_first, shows_month_first = (numbers > 12).any()
    doubtful = texts[(numbers <= 12).all(axis=1) & (numbers[0] != numbers[1])]
    if shows_day_first == shows_month_first and len(doubtful):
        example = doubtful.iloc[0]
        date = re.match(_YEAR_LAST, example)
        assert date is not None
        form = _day_first_form(date) + _time_form(example[date.end() :])
        raise InputError(
            f"In {name}, day and month could be swapped, as in {quoted(example)}. {_other_way(name, form)} "
            "That is for the day first; for the month first, swap %d and %m."
        )
    return bool(shows_day_first)


def _day_first_form(date: re.Match[str]) -> str:
    mark: str = re.findall(r"\D+", date[0])[0]
    return mark.join(["%d", "%m", "%Y" if date[0][-4:].isdecimal() else "%y"])


def _time_form(text: str) -> str:
    """Returns the form of what follows a date, such as `, 3:00 PM`."""
    hour = "%I" if re.search("[AP]M", text) else "%H"
    text = re.sub(r"\d\d?:\d\d(:\d\d)?", lambda time: f"{hour}:%M:%S" if time[1] else f"{hour}:%M", text, count=1)
    return re.sub("[AP]M", "%p", text)


def _advice_on(name: str, text: str) -> str:
    if _SECONDS_SINCE_1970.fullmatch(text):
        return f'If it is in seconds since 1970, compare epoch_ms(1000 * TRY_CAST("{name}" AS BIGINT)) in its place.'
    with warnings.catch_warnings(action="ignore"):  # of a day that comes first
        form = guess_datetime_format(text)
    return _other_way(name, form) if form else f"{_other_way(name, 'FORM')} FORM is as for strptime, such as %B %Y."


def _other_way(name: str, form: str) -> str:
    return f"To say how it is written, compare try_strptime(\"{name}\", '{form}') in its place."
