import pandas as pd


def join_report(left, right, on, right_on=None):
    """What joining two DataFrames would do to their rows, as a Series. It makes no join."""
    keys = _listed(on)
    ours = left[keys].value_counts()
    theirs = right[_listed(right_on or on)].set_axis(keys, axis=1).value_counts()
    ours, theirs = ours[ours > 0], theirs[theirs > 0]  # Categories that no row has.
    shared = ours.index.intersection(theirs.index)
    return pd.Series(
        {
            "left rows with no key": len(left) - ours.sum(),
            "right rows with no key": len(right) - theirs.sum(),
            "left rows with no match": ours.sum() - ours.loc[shared].sum(),
            "right rows with no match": theirs.sum() - theirs.loc[shared].sum(),
            "keys that repeat on the left": (ours > 1).sum(),
            "keys that repeat on the right": (theirs > 1).sum(),
            "rows after an inner join": (ours.loc[shared] * theirs.loc[shared]).sum(),
        }
    )


def look_up(left, right, on, right_on=None):
    """`left` with the columns of `right` added, row for row. A missing key matches nothing."""
    keys = _listed(right_on or on)
    joined = left.merge(
        right.dropna(subset=keys),
        how="left",
        left_on=_listed(on),
        right_on=keys,
        suffixes=("", "_right"),
        validate="many_to_one",
    )
    return joined.set_axis(left.index)


def _listed(keys):
    return keys if isinstance(keys, list) else [keys]


__exports__ = [join_report, look_up]
