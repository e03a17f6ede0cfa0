"""Ways to make labels wrong: at random, by the features, and by a weak model or rule."""

import numpy as np
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from truelabel import noise


def planted(Z: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Flip labels at random, under one of four forms of noise. Z holds the rows' standardised features."""
    n_classes, form = y.max() + 1, random.choice(["symmetric", "symmetric", "pair", "uneven", "instance"])
    rate = (
        random.uniform(0.05, 0.45 if n_classes > 2 else 0.38)
        if random.random() < 0.75
        else random.uniform(0.005, 0.08)
    )
    chance = {"classes": np.arange(n_classes), "random_state": random}
    if form == "instance":
        return noise.add_instance_noise(Z, y, rate, **chance)
    if form == "symmetric":
        return noise.add_noise(y, noise.symmetric_matrix(n_classes, rate), **chance)
    targets = np.roll(np.eye(n_classes), 1, axis=1)
    rates = np.full((n_classes, 1), min(rate, 0.4))
    if form == "uneven" or n_classes == 2:
        targets = (random.gamma(0.5, size=targets.shape) + 1e-9) * (1 - np.eye(n_classes))
        rates = np.minimum(rates * random.uniform(0.1, 1.6, rates.shape), 0.42)
    matrix = (1 - rates) * np.eye(n_classes) + rates * targets / targets.sum(axis=1, keepdims=True)
    return noise.add_noise(y, matrix, **chance)


def weak(Z: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Label as a simulated annotator would, who errs more on some rows than on others, or partly by a poor rule."""
    form, few = random.choice(["model", "rule", "corner"]), random.permutation(len(y))[: 30 * (y.max() + 1)]
    Z = PCA(min(20, *Z.shape), random_state=0).fit_transform(Z) if Z.shape[1] > 20 else Z
    Z = Z / Z.std()
    if form == "corner":  # mistakes gather in a part of the features
        side = Z @ random.normal(size=Z.shape[1])
        chance = random.uniform(0.2, 0.8) * expit(random.uniform(1, 3) * side / (side.std() + 1e-9) - 1)
        return np.where(random.random(len(y)) < chance, planted(Z, (y + 1) % (y.max() + 1), random), y)
    if form == "rule":
        seen = Z[:, random.permutation(Z.shape[1])[: max(Z.shape[1] // 2, 1)]]
        guess = (
            DecisionTreeClassifier(max_leaf_nodes=y.max() + 3, random_state=0)
            .fit(seen[few], y[few])
            .predict(seen)
        )
    else:  # a linear model that sees each row blurred
        model = LogisticRegression(max_iter=200).fit(Z[few], y[few])
        guess = model.predict(Z + random.normal(0, random.uniform(0.2, 1.2), Z.shape))
    return np.where(random.random(len(y)) < random.uniform(0.25, 0.9), guess, y)
