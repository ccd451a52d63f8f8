"""The ENE leaves that each type's name and description cover, regardless of other types."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.corpus.taxonomy.mapping.cover import SURE, Cover, cover_of, united, widened
from wikityper.corpus.taxonomy.mapping.ene import leaves_under
from wikityper.corpus.taxonomy.mapping.items import ListedKind, is_open_ended, items_of
from wikityper.corpus.taxonomy.mapping.lexicon import NOTHING, REST, load_lexicon
from wikityper.corpus.taxonomy.mapping.matching import Match, exact_matches, find_matches
from wikityper.corpus.taxonomy.mapping.wording import readable_names

_OUT_OF_CONTEXT = 0.35  # scales an inexact match that is in another branch than the exact ones
_PLAIN, _LIKELY, _UNLIKELY = 0.95, 0.7, 0.45  # confidences
_QUALIFIED_PART = 0.1  # how much of City is taken to be "Italian city"


class Claims(NamedTuple):
    """Each is (type, ENE node), or one row of that. The first three are as in `Cover`."""

    whole: np.ndarray
    breadth: np.ndarray
    part: np.ndarray
    rest: np.ndarray  # 1 where the type takes what no other wants


def find_claims(
    taxonomy: Taxonomy, descriptions: list[str], embed: Callable[[Sequence[str]], np.ndarray]
) -> Claims:
    names = [items_of(path[-1]) for path in readable_names(taxonomy)]
    listed = [items_of(text) for text in descriptions]
    matches = find_matches((item.text for items in names + listed for item in items), embed)
    claims = np.zeros((len(Claims._fields), len(taxonomy), len(load_ene(8))), np.float32)
    contexts = np.zeros(claims.shape[1:], bool)
    for type_, parent in enumerate(taxonomy.parents):
        name, items = names[type_], listed[type_]
        around, inherited = _context(name + items), False if parent is None else contexts[parent]
        contexts[type_] = around if around.any() else inherited
        chosen = {text: _choose(matches[text], around | inherited) for text, _ in name + items}
        if len(name) == 1 and len(senses := exact_matches(name[0].text)) > 1:
            # In a sentence "thing" says nothing, but a type of that name means something by it.
            kinds = [match for match in senses if match.sense != NOTHING]
            chosen[name[0].text] = _choose(kinds, around | inherited)
        own = _claims(name, items, chosen, is_open_ended(descriptions[type_]))
        if own.rest.any() and parent is not None:
            # "Other" under "Place" means other places.
            above = Claims(*claims[:, parent])
            whole, breadth, part = united(Cover(*own[:3]), Cover(*above[:3]))
            own = Claims(whole, breadth, part, above.rest)
        claims[:, type_] = own
    return Claims(*claims)


def _context(items: list[ListedKind]) -> np.ndarray:
    """The leaves in the same branches of ENE as those that the items name beyond doubt."""
    confidence, ene = load_lexicon().confidence, load_ene(8)
    exact = [exact_matches(text) for text, excluded in items if not excluded]
    senses = [found[0].sense for found in exact if len(found) == 1]
    leaves = np.flatnonzero((confidence[senses] >= _LIKELY).any(axis=0))
    branches = list({ene.lineages[leaf][:2][-1] for leaf in leaves})
    return leaves_under()[branches].sum(axis=0) > 0


def _choose(candidates: list[Match], context: np.ndarray) -> Match:
    def in_context(match: Match) -> float:
        covered = load_lexicon().confidence[match.sense] >= _LIKELY
        fits = not context.any() or not covered.any() or covered[context].any()
        return match.confidence * (1 if fits else _OUT_OF_CONTEXT)

    best = max(candidates, key=in_context, default=Match(NOTHING, 0))
    return best if best.confidence == 1 else best._replace(confidence=in_context(best))


def _claims(
    name: list[ListedKind], items: list[ListedKind], chosen: dict[str, Match], is_open: bool
) -> Claims:
    named, described = ([chosen[text] for text, out in side if not out] for side in (name, items))
    whole, breadth, part = _cover(named, described, is_open)
    qualified = cover_of([match for match in named + described if match.qualified])
    part = np.maximum(part, _QUALIFIED_PART * ((qualified.whole >= SURE) & (whole >= SURE)))
    part *= whole < 1
    # A later "others" only ends a list.
    firsts = (named if len(named) == 1 else []) + described[:1]
    is_rest = any(match.sense == REST and match.confidence >= _LIKELY for match in firsts)
    out = cover_of([chosen[text] for text, excluded in name + items if excluded])
    # "Birds, but no other animals" keeps its birds.
    kept = ~((out.whole >= SURE) & (out.breadth < breadth))
    return Claims(whole * kept, breadth, part * kept, is_rest * kept)


def _cover(named: list[Match], described: list[Match], is_open: bool) -> Cover:
    """What a name and its description cover together. Each can discount the other."""
    by_name, several = cover_of(named), len(described) > 3
    trust = min((match.confidence for match in named), default=0)
    if len(described) == 1 and by_name.whole.max() == 1 and by_name.whole.sum() < 2:
        # "Film: a story told in pictures" explains a plain name, and claims no stories.
        described = [match for match in described if match.confidence >= _PLAIN]
    described = [
        match
        for match in described
        if trust < (SURE if match.qualified else _PLAIN) or not _is_hypernym(match, by_name)
    ]
    listed = [match for match in described if match.confidence >= np.clip(trust, SURE, _PLAIN)]
    cover = united(cover_of(described), _discounted(by_name, listed, is_open))
    return widened(cover, _LIKELY if is_open or several else _UNLIKELY) if listed else cover


def _is_hypernym(match: Match, name: Cover) -> bool:
    """Whether this is the "vehicle" of "Ship: a vehicle that floats", which claims no cars."""
    hypernym = cover_of([match]).whole
    own = np.where((name.whole >= SURE) | (name.part > 0.6), 1, name.part)
    is_wider = hypernym[own > 0].any() and (hypernym >= _LIKELY).sum() > own.sum()
    return match.confidence < _PLAIN and bool(is_wider)


def _discounted(name: Cover, listed: list[Match], is_open: bool) -> Cover:
    """A name counts for less where the description lists other things, or only a few."""
    exact = cover_of(listed)
    touched = (exact.whole > 0) | (exact.part > 0)
    if not touched.any():
        return name
    if not (name.whole + name.part)[touched].any():
        trust = _UNLIKELY
    elif is_open or 2 * name.whole[touched].sum() >= name.whole.sum():
        trust = 1
    else:
        trust = _LIKELY if touched.sum() > 2 else _UNLIKELY
    weights = np.where(touched, 1, trust)
    return Cover(name.whole * weights, name.breadth, name.part * weights)
