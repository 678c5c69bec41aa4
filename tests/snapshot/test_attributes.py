from partdiff.analysis.compare.attributes import attribute_changes
from partdiff.snapshot import Node


def told(left, right):
    changes = attribute_changes(Node(0, "op", attrs=left), Node(0, "op", attrs=right))
    return [change.told("there") for change in changes]


def test_a_nested_difference_is_told_where_it_is():
    left = {"pad_width": [[0, 0], [1, 1]], "config": {"mode": "a", "same": 1}}
    right = {"pad_width": [[0, 0], [1, 2]], "config": {"same": 1}}
    assert told(left, right) == [
        "config['mode']: a here, absent there",
        "pad_width[1][1]: 1 here, 2 there",
    ]


def test_a_flat_list_is_told_whole_and_once():
    assert told({"strides": [1, 1]}, {"strides": [2, 2]}) == ["strides: [1, 1] here, [2, 2] there"]
