from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest

from wikityper.common.errors import InputError
from wikityper.corpus.taxonomy.files import load_ene, load_taxonomy
from wikityper.corpus.taxonomy.mapping import map_ene, matching, type_descriptions
from wikityper.corpus.taxonomy.mapping.ene import is_leaf, shipped_rows
from wikityper.corpus.taxonomy.mapping.items import head_of, items_of
from wikityper.corpus.taxonomy.mapping.lexicon import load_lexicon
from wikityper.corpus.taxonomy.mapping.wording import key

ENE = load_ene(8)
IS_LEAF = is_leaf()


def never(texts: Sequence[str]) -> np.ndarray:
    raise AssertionError(f"nothing needed embedding, but got {texts[:3]}")


def embedder(near: dict[str, tuple[str, float]]):
    """Each of these texts has that cosine to that phrase, and all else is unrelated."""
    axes = {phrase: n for n, (phrase, _) in enumerate(near.values())}

    def embed(texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), len(near) + 2), np.float32)
        is_lexicon = texts == load_lexicon().phrases
        for vector, text in zip(vectors, texts, strict=True):
            if is_lexicon:
                vector[axes.get(text, -2)] = 1
            else:
                phrase, cosine = near.get(text, ("", 0))
                vector[axes.get(phrase, 0)], vector[-1] = cosine, (1 - cosine**2) ** 0.5
        return vectors

    return embed


UNRELATED = embedder({})


class Mapped:
    def __init__(self, file: Path, embed=never):
        self.taxonomy = load_taxonomy(file)
        self.shares, self.stated = map_ene(self.taxonomy, file, embed)
        assert self.shares.dtype == np.float32
        assert self.shares.shape == (len(ENE), len(self.taxonomy))
        assert self.shares.min() >= 0
        assert self.shares.sum(axis=1).max() <= 1 + 1e-5
        assert not self.shares[~IS_LEAF].any()

    def __getitem__(self, leaf: str) -> dict[str, float]:
        pairs = zip(self.taxonomy.nodes, self.shares[ENE.find(leaf)], strict=True)
        return {node.name: round(float(share), 2) for node, share in pairs if share >= 0.005}


@pytest.fixture
def table(tmp_path):
    """Rows are `id|parent|description|ene`, of which the first few will do."""

    def write(*rows: str) -> Path:
        lines = ["id|parent|description|ene", *rows]
        (file := tmp_path / "types.tsv").write_text(
            "\n".join(line.replace("|", "\t", 3) for line in lines), encoding="utf-8"
        )
        return file

    return write


def test_v8_is_the_identity_on_leaves():
    mapped = Mapped(Path("ene"))
    assert np.array_equal(mapped.shares, np.diag(IS_LEAF))
    assert np.array_equal(mapped.stated, IS_LEAF)


def test_v9_gives_all_of_each_leaf_to_leaves_of_its_own():
    mapped = Mapped(Path("ene9"))
    assert mapped.shares.sum(axis=1) == pytest.approx(IS_LEAF * 1.0)
    assert not mapped.shares[:, sorted(set(mapped.taxonomy.parents) - {None})].any()
    assert np.array_equal(mapped.stated, IS_LEAF)
    for same in "Railroad", "CONCEPT", "IGNORED":
        assert mapped[same] == {same: 1}
    assert mapped["Service"] == {"Vehicle_Service_ID": 1}  # v9's Service is something else
    assert mapped["Reptile"] == {"Reptile": 0.7, "Dinosaur": 0.3}
    assert all(IS_LEAF[ENE.find(old)] for old, _ in shipped_rows("ene_v9_successors.tsv"))


def test_the_most_specific_statement_wins_and_equal_ones_split(table):
    mapped = Mapped(table("Wet|||river; 1.5.3.5 | SEA,sports team", "Any|||Location", "Salt|||Sea"))
    assert mapped["River"] == mapped["Lake"] == mapped["Sports_Team"] == {"Wet": 1}
    assert mapped["Sea"] == {"Wet": 0.5, "Salt": 0.5}
    assert mapped["City"] == {"Any": 1}
    assert mapped["Person"] == {}
    assert mapped.stated[[ENE.find("City"), ENE.find("Person")]].tolist() == [True, False]


def test_only_unstated_leaves_are_guessed_and_only_onto_empty_cells(table):
    mapped = Mapped(table("Person|||City", "Place|||-"))
    assert mapped["City"] == {"Person": 1}
    assert mapped["Person"] == {}
    assert mapped["River"] == {"Place": 1}
    assert np.flatnonzero(mapped.stated).tolist() == [ENE.find("City")]


def test_an_unknown_ene_name_is_reported_with_its_line(table):
    with pytest.raises(InputError) as raised:
        Mapped(table("A|||City", "B|||Lake;Rivver"))
    for part in "types.tsv", "line 3", "'Rivver' is not a type of ENE v8", "River":
        assert part in str(raised.value)


def test_plain_names_take_their_leaves_and_no_others(table):
    mapped = Mapped(table("People", "Cities", "Movie", "Flüsse"))
    assert mapped["Person"] == {"People": 1}
    assert mapped["City"] == {"Cities": 1}
    assert mapped["River"] == {"Flüsse": 1}
    assert mapped["Lake"] == mapped["IGNORED"] == {}
    assert not mapped.stated.any()


@pytest.mark.parametrize(
    "rest", ["Misc", "Z||anything that does not fit above", "Z||none of these"]
)
def test_the_narrowest_type_wins_and_a_catch_all_has_the_rest(table, rest):
    mapped = Mapped(table("Place", "Water||a body of water", "R||rivers", rest), UNRELATED)
    assert mapped["River"] == {"R": 1}
    assert mapped["Lake"] == {"Water": 1}
    assert mapped["City"] == {"Place": 1}
    assert mapped["Movie"] == {rest.split("|")[0]: 1}
    assert 0.2 < mapped["Star"]["Place"] < 0.5


def test_exclusions_are_honoured(table):
    mapped = Mapped(table("Animal||any animal except birds or fish", "Vehicle||ships are excluded"))
    assert mapped["Mammal"] == {"Animal": 1}
    assert mapped["Car"] == {"Vehicle": 1}
    assert mapped["Bird"] == mapped["Fish"] == mapped["Ship"] == {}


def test_parts_of_a_leaf_split_it_and_the_whole_has_most(table):
    parts = "Actor", "Politician", "Footballer"
    assert Mapped(table(*parts))["Person"] == {
        "Actor": 0.23,
        "Politician": 0.44,
        "Footballer": 0.33,
    }
    with_whole = Mapped(table(*parts, "Person"))["Person"]
    assert with_whole == {"Actor": 0.09, "Politician": 0.17, "Footballer": 0.13, "Person": 0.61}


def test_a_child_that_fits_is_preferred_and_a_nested_other_has_its_parents_rest(table):
    rows = "Place", "Settlement|Place", "City|Settlement", "Place.Other|Place", "Person"
    mapped = Mapped(table(*rows, "TallPerson|Person"), UNRELATED)
    assert mapped["City"] == {"City": 1}
    assert mapped["River"] == {"Place.Other": 1}
    assert mapped["Person"] == {"Person": 0.9, "TallPerson": 0.1}
    assert mapped["Movie"] == {}


def test_a_definition_by_a_wider_kind_does_not_claim_that_kind(table):
    mapped = Mapped(table("Ship||a vehicle that floats", "Film||a story in pictures"), UNRELATED)
    assert mapped["Ship"] == {"Ship": 1}
    assert mapped["Car"] == mapped["Book"] == {}


def test_context_settles_a_word_with_two_senses(table):
    assert Mapped(table("Sky||a planet or star"), UNRELATED)["Star"] == {"Sky": 1}
    assert Mapped(table("Cast||a singer or star"), UNRELATED)["Star"] == {}


def test_examples_reach_their_like(table):
    mapped = Mapped(table("Q||mountains, rivers, lakes etc."), UNRELATED)
    assert mapped["Island"] == {"Q": 0.73}
    assert mapped["City"] == {}


def test_unknown_words_go_by_embedding_as_far_as_it_is_sure(table):
    near = {"flick": ("movie", 0.9), "burn": ("river", 0.65), "blob": ("lake", 0.45)}
    mapped = Mapped(table("Flick", "Burn", "Blob"), embedder(near))
    assert mapped["Movie"] == {"Flick": 1}
    assert mapped["River"] == {"Burn": 0.45}
    assert mapped["Lake"] == {}


def test_an_embedding_narrows_a_head_noun_but_does_not_overrule_it(table):
    near = {"building for prayer": ("temple", 0.8), "person who sails": ("ship", 0.8)}
    mapped = Mapped(table("Q||a building for prayer", "Z||a person who sails"), embedder(near))
    assert mapped["Worship_Place"] == {"Q": 1}
    assert mapped["Person"] == {"Z": 1}
    assert mapped["Castle"] == mapped["Ship"] == {}


@pytest.mark.parametrize(
    ("definition", "items"),
    [
        ("A kind of bird, fish or other animal", ["bird", "fish", "animal"]),
        ("a radio or television station", ["radio station", "television station"]),
        ("a sports team or league", ["sports team", "sports league"]),
        ("a firm that makes cars, ships or trains, or a bank", ["firm that makes cars", "bank"]),
        ("places (e.g. towns), but not lakes", ["places", "towns", "lakes"]),
        ("山、川や湖など", ["山", "川", "湖"]),
        ("高等学校や人民共和国等", ["高等学校", "人民共和国"]),
    ],
)
def test_a_definition_is_split_into_its_items(definition, items):
    assert [item.text for item in items_of(definition)] == items


@pytest.mark.parametrize("word", ["house|s", "shoe|s", "niche|s", "volcano|es", "church|es"])
def test_a_plural_has_the_key_of_its_singular(word):
    assert key(word.replace("|", "")) == key(word.partition("|")[0])


def test_the_head_is_the_longest_known_phrase_before_any_qualifier():
    assert head_of("large body of water in a park") == "body of water"
    assert head_of("old church built by a king") == "church"
    assert head_of("owner of a ship") is None


def test_the_work_is_bounded(table, monkeypatch):
    monkeypatch.setattr(matching, "MAX_EMBEDDED", 50)
    seen = []

    def embed(texts: Sequence[str]) -> np.ndarray:
        seen.extend(texts)
        return UNRELATED(texts)

    long = ", ".join(f"word{n}" for n in range(5000))
    mapped = Mapped(table(f"Q||{long}", *(f"Type{n}" for n in range(200)), "Wide_River"), embed)
    assert len(seen) == len(load_lexicon().phrases) + 50
    assert mapped["River"] == {"Wide_River": 1}


def test_descriptions_are_plain_words(table):
    rows = "TVShow||on air", "Art.Still_Life", "/person/actor", "http://schema.org/BodyOfWater||n/a"
    file = table(*rows)
    assert type_descriptions(load_taxonomy(file), file) == [
        *("tv show: on air", "art, still life", "person, actor", "body of water")
    ]
    assert type_descriptions(ENE, Path("ene"))[ENE.find("Sports_Team")] == "sports team"
