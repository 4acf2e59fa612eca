from hypothesis import given, settings
from hypothesis import strategies as st

from services.recall.budget import Bundle, pack

PROPORTIONS = {"episodic": 60, "semantic": 25, "procedural": 15}


def singles(layer, *sizes):
    return [Bundle(layer, {f"{layer}{n}": size}) for n, size in enumerate(sizes)]


def test_a_layer_keeps_its_share_however_low_it_ranks():
    packing = pack([*singles("episodic", *[20] * 9), *singles("semantic", 25)], total=100, proportions=PROPORTIONS)
    assert packing.used == {"episodic": 60, "semantic": 25}


def test_what_one_layer_leaves_the_others_use():
    assert pack(singles("episodic", *[20] * 9), total=100, proportions=PROPORTIONS).used == {"episodic": 100}


def test_a_bundle_loads_whole_or_not_at_all_and_a_shared_item_is_paid_for_once():
    bundles = [Bundle("episodic", items) for items in ({"a": 40, "q": 30}, {"b": 20, "q": 30}, {"c": 5, "d": 20})]
    packing = pack(bundles, total=100, proportions={"episodic": 1})
    assert (packing.loaded, packing.used.total()) == ({"a", "b", "q"}, 90)


def test_the_best_item_loads_even_when_it_is_larger_than_its_share():
    assert "episodic0" in pack(singles("episodic", 70, 20, 20), total=100, proportions=PROPORTIONS).loaded


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(list(PROPORTIONS)), st.integers(1, 80))), st.integers(-10, 300))
def test_the_total_is_never_passed_and_nothing_that_still_fits_is_left_out(items, total):
    packing = pack(
        [Bundle(layer, {n: size}) for n, (layer, size) in enumerate(items)], total=total, proportions=PROPORTIONS
    )
    spent = sum(items[n][1] for n in packing.loaded)
    assert spent == packing.used.total() <= max(total, 0)
    assert all(size > total - spent for n, (_, size) in enumerate(items) if n not in packing.loaded)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(1, 80)), st.integers(1, 50), st.sampled_from(list(PROPORTIONS)))
def test_standing_items_never_crowd_out_an_answer_and_use_what_it_leaves(sizes, answer, layer):
    standing = [Bundle("semantic", {n: size}, standing=True) for n, size in enumerate(sizes)]
    packing = pack([*standing, Bundle(layer, {"answer": answer})], total=100, proportions=PROPORTIONS, standing_room=50)
    left = 100 - packing.used.total()
    assert "answer" in packing.loaded and left >= 0
    assert all(size > left for n, size in enumerate(sizes) if n not in packing.loaded)
