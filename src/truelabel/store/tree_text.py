"""LightGBM's text format, checked before LightGBM reads it.

Its reader trusts the text: a wrong count or position there ends the process, loops for ever, or reads foreign memory.
"""

import re

_HEADER = re.compile(
    r"tree\nversion=v4\nnum_class=(?P<outputs>[1-9]\d{0,4})\nnum_tree_per_iteration=(?P=outputs)\nlabel_index=0\n"
    r"max_feature_idx=(?P<last>\d{1,9})\nfeature_names=(?P<names>[\w ]+)\nfeature_infos=(?P<infos>[-+\w .:\[\]]+)\n",
    re.ASCII,
)
_WHOLE, _REAL = r"[-\d ]*", r"[-+\d.einfa ]*"
_SPLITS = {"split_feature": _WHOLE, "split_gain": _REAL, "threshold": _REAL, "decision_type": _WHOLE}
_SPLITS |= {"left_child": _WHOLE, "right_child": _WHOLE}
_LEAVES = {"leaf_value": _REAL, "leaf_weight": _REAL, "leaf_count": _WHOLE}
_INNER = {"internal_value": _REAL, "internal_weight": _REAL, "internal_count": _WHOLE}
_TREE = re.compile(
    r"Tree=\d+\nnum_leaves=(?P<leaves>[1-9]\d{0,4})\nnum_cat=(?P<sets>\d{1,5})\n"
    + "".join(rf"{name}=(?P<{name}>{values})\n" for name, values in (_SPLITS | _LEAVES | _INNER).items())
    + r"(?:cat_boundaries=(?P<bounds>[\d ]+)\ncat_threshold=(?P<bits>[\d ]+)\n)?"
    + r"is_linear=0\nshrinkage=[-+\d.e]+\n\n\n",
    re.ASCII,
)
_END = "end of trees\n"
_CATEGORICAL = 1  # a bit of ``decision_type``


def bare_trees(text: str) -> str:
    """Return what `checked_trees` does, for a text that LightGBM has just written, and without the checks."""
    return re.sub(r"tree_sizes=.*\n", "", text.partition(_END)[0], count=1) + _END


def checked_trees(text: str) -> str:
    """Return a model's header and trees, which are all that it predicts by, or raise ValueError."""
    if not (header := _HEADER.match(text)):
        raise ValueError("The trees have no header.")
    n_columns = int(header["last"]) + 1
    trees: list[str] = []
    position = text.index("\n\n", header.end() - 1) + 2
    while tree := _TREE.match(text, position):
        if not _is_sound(tree, n_columns):
            raise ValueError(f"Tree {len(trees)} is not a tree.")
        trees.append(tree[0])
        position = tree.end()
    named = len(header["names"].split()) == len(header["infos"].split()) == n_columns
    if not (named and trees and len(trees) % int(header["outputs"]) == 0 and text.startswith(_END, position)):
        raise ValueError("The trees do not match their header.")
    # Without ``tree_sizes`` LightGBM reads on one thread, where a bad number raises an error and does not abort.
    return "".join([header[0], "\n", *trees, _END])


def _is_sound(tree: re.Match[str], n_columns: int) -> bool:
    n_leaves, n_sets = int(tree["leaves"]), int(tree["sets"])
    lengths = dict.fromkeys(_SPLITS | _INNER, n_leaves - 1) | {"leaf_value": n_leaves}
    if any(len(tree[name].split()) != length for name, length in lengths.items()):
        return False
    columns, kinds, left, right, bounds = (
        list(map(int, (tree[name] or "0" * (name == "bounds")).split()))
        for name in ("split_feature", "decision_type", "left_child", "right_child", "bounds")
    )
    sets = [
        float(at) for at, kind in zip(tree["threshold"].split(), kinds, strict=True) if kind & _CATEGORICAL
    ]
    # Leaves are negative. With one parent for each node and none for the root, no path can run in a circle.
    nodes = [*range(-n_leaves, 0), *range(1, n_leaves - 1)] if n_leaves > 1 else []
    return (
        sorted(left + right) == nodes
        and all(0 <= column < n_columns for column in columns)
        and all(0 <= at < n_sets for at in sets)
        and len(bounds) == n_sets + 1
        and bounds == sorted(bounds)
        and bounds[-1] == len((tree["bits"] or "").split())
    )
