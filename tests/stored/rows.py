"""Generated rows for the stored models: to learn from, in between the classes, and far from them all."""

import io
from itertools import product

import numpy as np
import pandas as pd
from PIL import Image

from tests.planted import customers, patterns, tickets

FAR_NUMBERS = [np.nan, np.inf, -np.inf, 0.0, 1e-300, 30.0, -30.0, 1e4, -1e4, 1e9, -1e9, 1e20, -1e20, 1e300]
FAR_DATES = [None, "1700-01-01", "1969-12-31 23:59:59", "2020-02-29 12:30", "2021-12-31", "2250-06-15"]
# Every script has words in the training texts, or its handling could not show in a prediction.
ODD_WORDS = ["straße", "köln", "привет", "γειά", "我的卡", "カード", "สวัสดี", "مرحبا", "🙂", "fine!", "3.5%"]


def customer_rows(n_rows, seed):
    """Customers with the columns that are written as text, many of them near a border between classes."""
    X, rng = customers(n_rows, seed=seed)[0], np.random.default_rng(seed)
    X["spend"] *= rng.random(n_rows) ** 2
    X["plan"] = X["plan"].mask(rng.random(n_rows) < 0.3, "other")
    X["price"] = [f"{visits},5 €" for visits in X["visits"]]
    X["due"] = X["joined"].dt.strftime("%d/%m/%Y")
    return X.assign(shop=[f"shop {number}" for number in rng.integers(8, size=n_rows)])


def numbers(n_rows, seed, n_classes=3):
    """Three numbers, with classes that overlap and that a line does not part."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(3), columns=["a", "b", "c"])
    level = X["a"] + 1.5 * (X["b"].abs() > 0.7) - 0.7 + rng.normal(0, 0.3, n_rows)
    return X, np.digitize(level, [0] if n_classes == 2 else [-0.5, 0.5])


def lines(n_rows, seed):
    return numbers(n_rows, seed, 2)


def grid(n_rows, seed, n_classes=129):
    """A small heap for each class."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    centres = np.random.default_rng(0).normal(size=(n_classes, 6))
    return pd.DataFrame(centres[y] + rng.normal(0, 0.25, (n_rows, 6))).round(3).add_prefix("x"), y


def notations(n_rows, seed, decimal=",", date="%d/%m/%Y"):
    """Numbers and dates as people write them, each of which bears on the class."""
    rng = np.random.default_rng(seed)
    amount, weight, days, seconds, paid, zone, hour = rng.random((7, n_rows))
    due = pd.Timestamp("2023-01-01") + pd.to_timedelta((days * 365).astype(int), "D")
    marks = str.maketrans(",.", ".," if decimal == "," else ",.")
    columns = {
        "amount": [f"{value:,.2f}".translate(marks) for value in 3000 * amount],
        "weight": [f"{value:.1f} kg".translate(marks) for value in 90 * weight],
        "due": due.strftime(date),
        "took": [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in (30_000 * seconds).astype(int)],
        "paid": np.where(paid < 0.5, "yes", "no"),
        "zone": np.where(zone < 0.5, "01", "02"),
        "seen": pd.Timestamp("2023-05-01") + pd.to_timedelta((hour * 1440).astype(int), "min"),
        "balance": (rng.standard_cauchy(n_rows) ** 3).round(3),  # with tails so heavy that no value is far
    }
    level = 2 * amount + weight + 2 * days + seconds + 0.5 * (paid < 0.5) + rng.normal(0, 0.2, n_rows)
    return pd.DataFrame(columns), (level + (zone < 0.5) + hour > 4.25).astype(int)


def open_notations(X):
    """Return rows in which no value shows the decimal mark, or the order of day and month."""
    return X[:12].assign(
        amount=["1,234", "1.234", "2,500", "1.750"] * 3,
        due=[f"{i:02}/{13 - i:02}/2023" for i in range(1, 13)],
    )


def other_notations(X):
    return X[:8].assign(
        amount=["1 234,5", "1,234.5", "(300)", "12 €", "1e3", "1'500", "50%", "n/a"],
        weight=["12 kg", "12kg", "3- kg", "40", "", "7 kg", "80 kg", "1 kg"],
        due=["2023-03-04", "2023-03-04T18:30:00+02:00", "4 March 2023", "Mar 4, 2023", "", "NA", None, "-"],
        paid=["Yes", "TRUE", "false", "Y", "n", "1", "0", " NO "],
        zone=["1", "2", "001", "2.0", "0", "10", "01", " 02"],
    )


def shops(n_rows, seed, n_shops):
    """A category of many levels, whose effect turns with the sign of a number."""
    rng = np.random.default_rng(seed)
    shop = np.where(rng.random(n_rows) < 0.3, rng.integers(6, size=n_rows), np.arange(n_rows) % n_shops)
    x = rng.normal(size=n_rows).round(2)
    y = np.where(x > -0.6, shop % 2, shop % 3 == 0)
    return pd.DataFrame({"shop": [f"shop {number}" for number in shop], "x": x}), y.astype(int)


def wide(n_rows, seed):
    """More columns than trees may split on, of which the last few matter."""
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((n_rows, 200)) < 0.02)
    X[:, -3:] = rng.integers(9, size=(n_rows, 3))
    level = np.abs(X[:, -1] - 4) + 0.3 * X[:, -2] + rng.normal(0, 0.5, n_rows)
    return pd.DataFrame(X).add_prefix("x"), (level > 3.4).astype(int)


def embeddings(n_rows, seed, n_classes=3, blur=0.8):
    """Vectors of unit length that fill all their 104 dimensions."""
    fixed, rng, y = np.random.default_rng(0), np.random.default_rng(seed), np.arange(n_rows) % n_classes
    centres, mixing = fixed.normal(size=(n_classes, 8)), fixed.normal(size=(8, 104))
    X = (centres[y] + rng.normal(0, blur, (n_rows, 8))) @ mixing + rng.normal(0, 1.5, (n_rows, 104))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return pd.DataFrame(X.astype("f2").astype("f4")).add_prefix("x"), y


def messages(n_rows, seed):
    """Texts of three classes, with words in other scripts."""
    rng = np.random.default_rng(seed)
    texts, y, _ = tickets(n_rows, letters="abcdef")
    odd = [ODD_WORDS[(3 * rng.integers(4) + label) % len(ODD_WORDS)] for label in y]
    return pd.DataFrame({"text": [f"{text} {word}" for text, word in zip(texts, odd, strict=True)]}), y


def topics(n_rows, seed, n_classes):
    """Texts of many classes, from so few letters that they have few n-grams. Each class is a set of signs."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    signs = np.array([chr(0x4E00 + number) for number in range(10)])
    sets = np.array([bits for bits in product([False, True], repeat=10) if sum(bits) == 4])
    chosen = np.random.default_rng(0).permutation(sets)[y]
    texts = [" ".join([*signs[row], *rng.choice(["aa", "ab", "ba", "bb"], 1)]) for row in chosen]
    return pd.DataFrame({"text": texts}), y


def png(pixels, form="PNG", mode="RGB"):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), form)
    return file.getvalue()


def pictures(n_rows, seed, blended=False):
    """Images of 8 x 8 pixels and their classes. Blended ones lie between the classes."""
    images, y = patterns(min(n_rows, 200), seed)
    rng, rows = np.random.default_rng(seed), np.arange(n_rows) % len(y)
    pixels = np.stack([np.asarray(image.resize((8, 8))) for image in images])[rows]
    share = rng.random((n_rows, 1, 1, 1)) * (1 if blended else 0.55)
    return ((1 - share) * pixels + share * np.roll(pixels, 1, axis=0)).astype(np.uint8), y[rows]


def far_pictures():
    rng = np.random.default_rng(0)
    even = [np.full((8, 8, 3), colour, np.uint8) for colour in (0, 255, 128, (255, 0, 0), (0, 255, 0))]
    return [*even, *rng.integers(256, size=(5, 8, 8, 3), dtype=np.uint8)]


def far_image_files():
    """Also of other sizes, shapes and modes, in formats that every Pillow decodes alike."""
    large = [np.asarray(image) for image in patterns(6, seed=5)[0]]
    files = [
        png(pixels // 32 * 32) for pixels in (*large[:2], large[2][:3], large[3][:, :2], large[4][:1, :1])
    ]
    small = pictures(12, 5)[0]
    modes = [("PNG", "L"), ("PNG", "RGBA"), ("BMP", "RGB"), ("TIFF", "RGB"), ("GIF", "P"), ("PNG", "1")] * 2
    clear = [np.dstack([pixels, np.full((8, 8), 90, np.uint8)]) for pixels in small[:3]]
    files += [png(pixels, *mode) for pixels, mode in zip(small, modes, strict=True)]
    return [*map(png, far_pictures()), *files, *(png(pixels, mode="RGBA") for pixels in clear)]


def far_texts(texts):
    """Empty, respelled and foreign texts, and long ones whose words change along the way."""
    found = [None, "", " \n", "?", "zzzz qqqq", *ODD_WORDS, *(word.upper() for word in ODD_WORDS)]
    found += ["ko\u0308ln", "我的卡还没有寄到", "🙂🙂 🙂"]
    for first, second, third in zip(texts[:3], texts[3:6], texts[6:9], strict=True):
        wide_letters = first.translate({code: code + 0xFEE0 for code in range(0x61, 0x7B)})
        found += [first.upper(), wide_letters, first.replace(" ", ","), first.replace(" ", ""), first[:2]]
        found += ["\u200b".join(first), first.replace(" ", "\t\x01"), f"{first} " * 40 + second]
        found += [first.replace(" ", "+"), first.replace(" ", "🙂")]
        for length in (300, 3000, 6000):
            found.append("".join(f"{text} " * (length // len(text)) for text in (first, second, third)))
        found += [first[:2] + " " * gap + second for gap in (3000, 7000, 12_000)]
    return found


def far_values(column, kind):
    if kind == "text":
        return far_texts(column.dropna().tolist())
    if kind == "image":
        return far_image_files()
    if column.dtype.kind == "M":
        return list(pd.to_datetime(FAR_DATES, format="ISO8601"))
    if column.dtype.kind in "iuf":
        return FAR_NUMBERS
    if column.dtype.kind == "b":
        return []
    if kind != "category":
        return [None, ""]
    known = column.dropna().tolist()[:3]
    respelled = [change for text in known for change in (text.upper(), f" {text} ", text.replace(" ", "  "))]
    return [None, "", "unseen", "未知", "x" * 3000, *respelled]


def far_rows(X, kinds):
    """Return rows of X in which one value at a time is extreme, and then all numbers together."""
    found, names = [], list(X.columns)
    for name in names if len(names) < 10 else [names[0], names[-1]]:
        if values := far_values(X[name], kinds.get(name, "number")):
            found.append(X.iloc[np.arange(len(values)) % len(X)].assign(**{name: values}))
    if floats := list(X.select_dtypes("floating")):
        for factor in (0, -1, 1e-3, 3, 100, 1e8, np.nan):
            found.append(X[:2].assign(**{name: factor * X[name][:2] for name in floats}))
    return pd.concat(found, ignore_index=True)


def between(X, seed=0, n_rows=3000):
    """Return rows that mix two rows of X: numbers by a weighted mean, and texts word by word."""
    rng = np.random.default_rng(seed)
    first, second = (X.iloc[rng.integers(len(X), size=n_rows)].reset_index(drop=True) for _ in range(2))
    share, mixed = rng.random(n_rows), {}
    for name, column in first.items():
        if name == "text":
            pairs = zip(column, second[name], strict=True)
            mixed[name] = [" ".join(a.split()[::2] + b.split()[1::2]) for a, b in pairs]
        elif column.dtype.kind == "f":
            mixed[name] = (share * column + (1 - share) * second[name]).astype("f2").astype(column.dtype)
        else:
            mixed[name] = column.where(rng.random(n_rows) < 0.5, second[name])
    return pd.DataFrame(mixed)
