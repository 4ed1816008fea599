"""Small seeded streams, one for each kind of learner."""

NAMES = ("a", 1, ("b", 2), 2.5, "c", -7, b"d", ("e", ("f", None)))
CLASSES = ("x", 3, ("y", 1))


def _row(rng, i, label):
    """Two features carry the class. Others come and go, and new ones arrive all the time."""
    x = {name: rng.gauss(0, 1) for name in NAMES}
    x[NAMES[0]] += 3 * (label == 1)
    x[NAMES[1]] += 3 * (label == 2)
    if i % 7 == 3:
        x[("late", i // 14 % 24)] = rng.random()
    if i % 11 == 5:
        x[NAMES[4]] = None
    return x


def classes(rng, i):
    label = rng.randrange(2 if i < 30 else 3)
    return _row(rng, i, label), CLASSES[label]


def reals(rng, i):
    x, _ = classes(rng, i)
    return x, 2 * x["a"] - x[1] + 0.5 * x["b", 2] + rng.gauss(0, 0.3)


def targets(rng, i):
    x, y = reals(rng, i)
    return x, {"p": y, ("q", 1): x["a"] + x[2.5]} | ({7: -y} if i >= 30 else {})


def flags(rng, i):
    x, y = targets(rng, i)
    return x, {name: value > 1 for name, value in y.items()}


def documents(rng, i):
    label = rng.randrange(2 if i < 30 else 3)
    x = {}
    for _ in range(rng.randint(4, 14)):
        word = (label if rng.random() < 0.8 else rng.randrange(3)) * 8 + rng.randrange(8)
        name = (f"w{word}", (word, "pair"), word)[word % 3]
        x[name] = x.get(name, 0) + 1
    if i % 5 == 0:
        x[f"late{i // 5 % 60}"] = 1
    return x, CLASSES[label]


def rated_documents(rng, i):
    x, label = documents(rng, i)
    return x, CLASSES.index(label) + rng.gauss(0, 0.2)


def sentences(rng, i):
    labels = [rng.randrange(2 if i < 30 else 3) for _ in range(rng.randint(1, 6))]
    x = [
        [f"w={label * 4 + rng.randrange(6)}", f"at={at}", f"late={i // 3 % 40}"]
        for at, label in enumerate(labels)
    ]
    return x, [CLASSES[label] for label in labels]


def trees(rng, i):
    """Noun phrases on either side of a verb."""
    left, right = ([*["ADJ"] * rng.randrange(3), "NOUN"] for _ in range(2))
    verb, last = len(left) + 1, len(left) + len(right) + 1
    heads = [*[verb - 1] * (len(left) - 1), verb, 0, *[last] * (len(right) - 1), verb]
    if rng.random() < 0.3:  # noise, so that a parser never stops learning
        heads[-1] = verb - 1
    return [(f"{tag}{rng.randrange(3 + i // 20)}", tag) for tag in [*left, "VERB", *right]], heads
