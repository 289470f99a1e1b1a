"""Other tools' forms of best-worst answers. Each is brought to the plain one: a column for each item of a tuple."""

from . import item_lists, long_form, mturk, potato, qualtrics
from .answers import Answers

# Each passes any other form on unchanged.
_FORMS = (qualtrics, mturk, potato, long_form, item_lists)

EXPECTED_HEADERS = [header for form in _FORMS for header in form.HEADERS]


def in_plain_form(answers: Answers) -> Answers:
    for form in _FORMS:
        answers = form.unpack(answers)
    return answers
