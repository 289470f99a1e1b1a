from collections import Counter

from memetrics.analysis.templates.names import Names, common_name

CAPTIONS = ["One does not simply walk", "ONE DOES NOT SIMPLY sleep", "one does not simply eat", "other"]


def test_a_template_takes_the_name_of_its_own_folder_or_else_its_catchphrase():
    paths = [f"2020/Boromir/{number}.jpg" for number in range(4)]
    assert common_name(paths, CAPTIONS, Counter({"2020/Boromir": 5})) == "Boromir"
    assert common_name(paths, CAPTIONS, Counter({"2020/Boromir": 50})) == "one-does-not-simply"
    assert common_name(["a.jpg", "b.jpg"], CAPTIONS[:2], Counter({"": 2})) is None


def test_no_two_names_differ_only_in_case():
    assert list(map(Names(["cat", "template-1"]).take, ["Cat", "Dog", None])) == ["Cat-2", "Dog", "template-2"]
