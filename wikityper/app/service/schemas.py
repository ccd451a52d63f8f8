"""What requests and answers hold."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import from_json

from wikityper.classifier.decisions import Choice
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline.model.documents import Document, result_of

MAX_BODY_BYTES = 8 * 2**20
MAX_ARTICLES = 1000
MAX_NAME = 1000  # a batch is padded to its longest title

Name = Annotated[str, Field(max_length=MAX_NAME)]


class _JsonRequest(Request):
    async def stream(self) -> AsyncGenerator[bytes, None]:
        """Too large a body is refused on its stated length, or else as it arrives."""
        _check_size(int(self.headers.get("content-length", 0)))
        received = 0
        async for chunk in super().stream():
            _check_size(received := received + len(chunk))
            yield chunk

    async def json(self) -> Any:
        """Unlike Python's own parser, this refuses deep nesting and lone surrogates."""
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"the body is not JSON in UTF-8: {error}") from error


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes")


class JsonRoute(APIRoute):
    """Limits a body's size and parses it strictly. Use it for every route that takes one."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return strictly


class GivenArticle(Document):
    """Whatever is given besides the title and the text makes the answer better or quicker."""

    title: Name = ""
    language: Name = Field("", description=Document.model_fields["language"].description)
    categories: list[Name] = Field([])


class TypesRequest(BaseModel):
    articles: list[GivenArticle] = Field(max_length=MAX_ARTICLES, fail_fast=True)


class Type(BaseModel):
    id: str
    name: str
    # Predictions are stored in single precision, which would show as 0.98529999.
    score: Annotated[float, AfterValidator(lambda score: round(score, 4))] = Field(
        description="The probability that the type is right."
    )


class Result(BaseModel):
    types: list[Type] = Field(description="Likeliest first.")
    ancestor: Type | None = Field(description="The deepest node that the model is sure of.")


class Results(BaseModel):
    results: list[Result] = Field(description="In the order of the articles.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    model: str = Field(description="`ready`, `loading`, `missing` or `broken`.")


def typed(choice: Choice, taxonomy: Taxonomy) -> dict[str, Any]:
    """A `Result`, in plain values."""
    types, ancestor = result_of(choice, taxonomy)
    return {
        "types": [type_._asdict() for type_ in types],
        "ancestor": ancestor and ancestor._asdict(),
    }
