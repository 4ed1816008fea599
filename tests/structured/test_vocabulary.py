import numpy as np
import pytest

from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.structured._tagging.kernels import Vocabulary

NAMES = ["", "é", "\ud800", "\0", None, 3, (1, "a"), *("ab" * i + str(i) for i in range(90))]


@pytest.mark.parametrize("seed", range(5))
def test_behaves_as_a_name_index(seed):
    rng, ours, twin = np.random.default_rng(seed), Vocabulary(), NameIndex()
    for step in range(1, 400):
        name = NAMES[rng.integers(len(NAMES))]
        assert ours.add(name) == twin.add(name)
        if step % 40 == 0:
            evicted = rng.choice(twin.slots(), len(twin) // 3, replace=False)
            ours.evict(evicted)
            twin.evict(evicted)
        if step % 81 == 0:
            exported, ours = ours.export(), Vocabulary()
            ours.restore(Fields(exported))
        assert (len(ours), ours.width) == (len(twin), twin.width)
        assert list(map(ours.find, NAMES)) == list(map(twin.find, NAMES))
    assert ours.slots().tolist() == sorted(twin.slots())
    assert ours.slots_in(twin).tolist() == twin.slots_in(ours).tolist()
    assert ours.names() == list(map(twin.name, ours.slots()))


def test_slots_ignore_the_order_of_new_names():
    forwards, backwards = Vocabulary(), Vocabulary()
    forwards.add_all(NAMES)
    backwards.add_all(NAMES[::-1])
    assert forwards.names() == backwards.names()
    assert set(forwards.names()) == set(NAMES)


def test_a_large_one_finds_its_names_while_it_grows_and_evicts():
    rng, ours, twin = np.random.default_rng(0), Vocabulary(), {}
    names = ["x" * (i % 7) ** 3 * 2 + str(i) for i in range(70_000)]
    for i, name in enumerate(names):
        twin[name] = ours.add(name)
        if i % 3 == 0 and (old := names[rng.integers(i + 1)]) in twin:
            assert ours.find(old) == twin[old]
            if i % 15 == 0:
                ours.evict([twin.pop(old)])
    assert list(map(ours.find, names)) == [twin.get(name, -1) for name in names]
    assert ours.names() == sorted(twin, key=twin.get)
