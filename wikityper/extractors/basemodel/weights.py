"""A base model's folder: base.json, which describes it, and its weights."""

from pathlib import Path

import msgspec
import torch
from huggingface_hub.errors import EntryNotFoundError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wikityper.common.errors import InputError
from wikityper.common.files import read_json, write_json
from wikityper.common.hashing import digest_files
from wikityper.extractors.basemodel.encoder import FILES
from wikityper.extractors.basemodel.excerpt import Excerpt
from wikityper.extractors.basemodel.network import Calibrator, CheapEvidence, Head, TermWeights
from wikityper.extractors.lexical import LexicalInput, terms_of
from wikityper.extractors.pretrained import hub_file, loading, not_given
from wikityper.store.features import Features

SHIPPED = Path(__file__).with_name("shipped")
DESCRIPTION, WEIGHTS = "base.json", "base.safetensors"


class Description(msgspec.Struct, frozen=True):
    encoder: str  # a name on Hugging Face, or a folder
    revision: str
    depth: int  # how many of the encoder's layers are run
    width: int
    hidden: int
    terms: int
    types_per_term: int
    types: list[int]  # the positions in ENE v8 that it can give
    languages: list[str]  # those that the encoder was trained on
    templates: dict[str, int]  # "language:name" or ":name", and the number of its type in `types`
    digest: str = ""  # of the weights

    @classmethod
    def load(cls, folder: Path) -> "Description":
        if (saved := read_json(folder / DESCRIPTION)) is None:
            raise InputError(f"this is no base model: it has no {DESCRIPTION}", folder)
        with loading(folder):
            return msgspec.convert(saved, cls)

    def reads(self, language: str) -> bool:
        """Whether the encoder knows the language. An unstated one counts as known."""
        return not language or _code(language) in self.languages

    def encoder_folder(self) -> Path:
        """Downloads the encoder if need be."""
        if Path(self.encoder).is_absolute():
            return Path(self.encoder)
        try:
            files = [hub_file(self.encoder, name, self.revision) for name in FILES]
        except (OSError, ValueError, EntryNotFoundError) as error:
            cause = f"the base model needs the encoder {self.encoder!r}, and {not_given(error)}"
            raise InputError(cause) from error
        return files[0].parent


class Weights(nn.Module):
    def __init__(self, description: Description):
        super().__init__()
        self.description, types = description, len(description.types)
        self.terms = TermWeights(description.terms, description.types_per_term, types)
        self.head = Head(description.width, description.hidden, types)
        self.mixer = Calibrator()

    @classmethod
    def load(cls, folder: Path) -> "Weights":
        self = cls(Description.load(folder))
        with loading(folder):
            self.load_state_dict(load_file(folder / WEIGHTS))
        return self

    def save(self, folder: Path) -> None:
        halved = {k: v.half() if v.is_floating_point() else v for k, v in self.state_dict().items()}
        folder.mkdir(parents=True, exist_ok=True)
        save_file(halved, folder / WEIGHTS)
        digest = {"digest": digest_files(folder, [folder / WEIGHTS])}
        write_json(folder / DESCRIPTION, msgspec.to_builtins(self.description) | digest)

    def cheap_evidence(self, excerpts: list[Excerpt]) -> CheapEvidence:
        evidence, known = self.terms(excerpt_terms(excerpts))
        return CheapEvidence(evidence, known, self._by_template(excerpts))

    def _by_template(self, excerpts: list[Excerpt]) -> Tensor:
        templates = self.description.templates
        by_template = torch.zeros(len(excerpts), len(self.description.types))
        for row, excerpt in enumerate(excerpts):
            language = _code(excerpt.language)
            for name in excerpt.templates:
                type_ = templates.get(f"{language}:{name}", templates.get(f":{name}"))
                if type_ is not None:
                    by_template[row, type_] = 1
                    break  # later infoboxes are of the page's sections
        return by_template


def excerpt_terms(excerpts: list[Excerpt]) -> Features:
    return terms_of(
        [LexicalInput(e.title, e.text, [], e.categories, e.templates) for e in excerpts]
    )


def _code(language: str) -> str:
    return language.lower().partition("-")[0]
