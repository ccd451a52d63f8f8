"""Articles as programs hand them to a model, and its answers."""

from typing import TYPE_CHECKING, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wikityper.corpus.article import Article, normalise_title
from wikityper.corpus.taxonomy import Taxonomy

if TYPE_CHECKING:
    from wikityper.classifier.decisions import Choice


class Document(BaseModel):
    """Whatever is given besides the title and the text makes the answer better or quicker."""

    model_config = ConfigDict(extra="ignore")

    title: str = ""
    text: str = ""
    language: str = Field("", description="Such as `en`. The cascade needs it to skip an aspect.")
    wiki: str = Field("", description="The wiki whose titles the links are, such as `enwiki`.")
    qid: str | None = Field(None, description="The article's Wikidata id.")
    links: list[str] = Field([], description="The titles that it links to.")
    link_qids: list[str] = Field([], description="Each link's Wikidata id, or an empty string.")
    categories: list[str] = []
    templates: list[str] = []

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not (self.title.strip() or self.text.strip()):
            raise ValueError("an article needs a `title` or a `text`")
        return self

    def article(self) -> Article:
        return Article(
            wiki=self.wiki,
            title=normalise_title(self.title, capitalise=False),
            language=self.language,
            qid=self.qid,
            text=self.text.strip(),
            links=[normalise_title(link, capitalise=False) for link in self.links],
            link_qids=(self.link_qids + [""] * len(self.links))[: len(self.links)],
            categories=self.categories,
            templates=self.templates,
        )


class Type(NamedTuple):
    id: str
    name: str
    score: float  # the probability that it is right


class Result(NamedTuple):
    types: list[Type]  # likeliest first
    ancestor: Type | None  # the deepest node of the taxonomy that the model is sure of


def result_of(choice: "Choice", taxonomy: Taxonomy) -> Result:
    def named(position: int, score: float) -> Type:
        return Type(taxonomy.nodes[position].id, taxonomy.nodes[position].name, round(score, 4))

    types = list(map(named, choice.types, choice.scores))
    if choice.ancestor is None or choice.ancestor_score is None:
        return Result(types, None)
    return Result(types, named(choice.ancestor, choice.ancestor_score))
