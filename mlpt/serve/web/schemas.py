"""The fields of requests and answers, with the descriptions that /docs shows."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, InstanceOf, WithJsonSchema
from pydantic_core import from_json

from mlpt.serve.web.service import File

_OWN_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's
Code = Annotated[str, Field(max_length=24), AfterValidator(lambda code: _OWN_CODES.get(code, code))]
Terms = Annotated[dict[str, str], BeforeValidator(lambda given: from_json(given) if isinstance(given, str) else given)]


class _Keyed(BaseModel):
    api_key: str | None = Field(None, description="If the server asks for one. It may also come as a bearer token.")


class TextFields(_Keyed):
    q: str | list[str] = Field(description="A text, or a list of texts.", examples=["A dog runs on the beach."])


class _EncoderFields(BaseModel):
    language: Code | None = Field(None, description="Of the texts, for a model that reads a language's tag.")


class PredictFields(_EncoderFields, TextFields):
    model: str | None = Field(None, description="By default the first that has labels.")
    entities: bool = Field(False, description="From a tagger, give entities in place of each word's tag.")


class SearchFields(_EncoderFields, TextFields):
    documents: list[str] = Field(description="The texts to search.")
    top: int = Field(5, ge=1, description="How many documents to give for a query.")
    query_language: Code | None = Field(None, description="The language of `q`, if that is not `language`.")
    model: str | None = Field(None, description="By default the first that can embed.")


class OrderFields(_Keyed):
    source: Code = Field(description="A language's code, or `auto`.", examples=["en"])
    target: Code = Field(description="A language's code.", examples=["de"])
    glossary: Terms | None = Field(None, description="Terms and their translations. In a form, give it as JSON.")
    details: bool = Field(False, description="Also give the confidence and the flags, in all and for each sentence.")
    pivot: Code | None = Field(None, description="Translate into this language first, and then from it.")
    model: str | None = Field(None, description="By default the first that has both languages.")


class TranslateFields(OrderFields, TextFields):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="How many other translations to give. Plain text gets up to 3.")


class FileFields(OrderFields):
    file: Annotated[InstanceOf[File], WithJsonSchema({"type": "string", "format": "binary"})]
    column: str | None = Field(None, description="The column to translate, if the file is a table.")
    reply: Literal["link", "data", "file"] = Field(
        "link", description="JSON with a link to the translation, JSON with a `data:` URL, or the file itself."
    )


class EmbeddingFields(_EncoderFields):
    input: str | list[str] = Field(description="A text, or a list of texts.")
    model: str | None = Field(None, description="A name from /v1/models. Any will do if only one model can embed.")
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, description="If given, it must be the model's width.")


class Language(TypedDict):
    code: str
    name: str
    targets: list[str]


class Detected(TypedDict):
    language: str
    confidence: Annotated[float, Field(description="From 0 to 100.")]


class CheckedSentence(TypedDict):
    source: str
    text: str
    confidence: Annotated[float, Field(description="From 0 to 1.")]
    flags: list[str]


class Translated(TypedDict):
    """If `q` is a list, each field is a list with an entry for each text."""

    translatedText: str | list[str]
    detectedLanguage: NotRequired[Detected | list[Detected]]
    alternatives: NotRequired[list[str] | list[list[str]]]
    confidence: NotRequired[float | list[float]]
    flags: NotRequired[list[str] | list[list[str]]]
    sentences: NotRequired[list[CheckedSentence] | list[list[CheckedSentence]]]


class TranslatedFile(TypedDict):
    translatedFileUrl: str
    detectedLanguage: NotRequired[Detected]
    confidence: NotRequired[float]
    flags: NotRequired[list[str]]
    sentences: NotRequired[list[CheckedSentence]]


class Label(TypedDict):
    text: str
    label: str
    probability: float
    start: int
    end: int


class Predictions(TypedDict):
    predictions: list[Label] | list[list[Label]]


class Hit(TypedDict):
    document: Annotated[int, Field(description="Its place in `documents`, from 0.")]
    score: float
    text: Annotated[str, Field(description="The passage that matched.")]
    line: Annotated[int, Field(description="The document's line in which the passage starts, from 0.")]


class Hits(TypedDict):
    hits: list[Hit] | list[list[Hit]]


class Embedding(TypedDict):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str


class Embeddings(TypedDict):
    object: Literal["list"]
    model: str
    data: list[Embedding]
    usage: dict[str, int]
