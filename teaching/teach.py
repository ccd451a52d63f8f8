"""Makes a base model from lessons."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch

from teaching.lessons import Lesson
from teaching.parts import head_logits, teach_head, teach_mixer, teach_terms
from teaching.states import StateCache
from wikityper.corpus.derive.rules import ENE_V8_RULES, read_rules
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.basemodel.encoder import TokenEncoder
from wikityper.extractors.basemodel.weights import Description, Weights
from wikityper.extractors.runtime import Runtime, seeded
from wikityper.extractors.tuning import multi_hot

# The languages on LaBSE's model card, and the codes that Wikipedia uses for some of them.
LABSE_LANGUAGES = """
af am ar as az be bg bn bo bs ca ceb co cs cy da de el en eo es et eu fa fi fr fy ga gd gl gu ha haw
he hi hmn hr ht hu hy id ig is it ja jv ka kk km kn ko ku ky la lb lo lt lv mg mi mk ml mn mr ms mt
my ne nl no ny or pa pl pt ro ru rw si sk sl sm sn so sq sr st su sv sw ta te tg th tk tl tr tt ug
uk ur uz vi wo xh yi yo zh zu  nb nn sh simple
"""
LABSE = Description(
    encoder="sentence-transformers/LaBSE",
    revision="836121a0533e5664b21c7aacc5d22951f2b8b25b",
    depth=10,  # the layers above serve translation, and say less about types
    width=768,
    hidden=512,
    terms=0,
    types_per_term=0,
    types=[],
    languages=LABSE_LANGUAGES.split(),
    templates={},
)


def teach(lessons: Sequence[Lesson], plan: Description, cache: Path, folder: Path) -> None:
    """`plan` names the encoder and the head's size."""
    types = sorted({type_ for each in lessons if not each.held_out for type_ in each.types})
    column = {type_: number for number, type_ in enumerate(types)}
    lessons = [each for each in lessons if {*each.types} <= column.keys()]
    lessons.sort(key=lambda each: each.held_out)
    count = sum(not each.held_out for each in lessons)
    excerpts = [each.excerpt for each in lessons]
    columns = [[column[type_] for type_ in each.types] for each in lessons]
    targets = multi_hot(columns, len(types), torch.device("cpu"))

    encoder = TokenEncoder(plan.encoder_folder(), plan.depth, Runtime.choose("cpu"))
    pages = encoder.tokenise(excerpts)
    states = StateCache(cache, encoder).rows(pages)
    with seeded(0):
        terms = teach_terms(excerpts[:count], targets[:count])
        description = msgspec.structs.replace(
            plan,
            terms=len(terms.vocabulary),
            types_per_term=terms.types.shape[1],
            types=types,
            templates=_templates(column),
        )
        weights = Weights(description)
        weights.terms = terms
        teach_head(weights.head, pages[:count], states[:count], targets[:count])
    read = (
        head_logits(weights.head, pages[count:], states[count:]),
        torch.tensor([page.split_words for page in pages[count:]]),
        torch.tensor([float(not plan.reads(each.language)) for each in excerpts[count:]]),
    )
    teach_mixer(
        weights.mixer, weights.cheap_evidence(excerpts[count:]), terms.prior, read, targets[count:]
    )
    weights.save(folder)


def _templates(column: dict[int, int]) -> dict[str, int]:
    """Each template's type column. General rules, like Infobox settlement's, err too often."""
    return {
        f"{rule.language}:{rule.value}": column[rule.type]
        for rule in read_rules(ENE_V8_RULES, load_ene(8))
        if rule.kind == "template" and rule.type in column and not rule.general
    }
