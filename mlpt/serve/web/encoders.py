"""The routes for vectors, as OpenAI's clients ask for them, for search and for labels."""

import base64
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from mlpt.serve import limits
from mlpt.serve.web import schemas
from mlpt.serve.web.service import FORM, JSON, Service, documented, texts_in
from mlpt.support.errors import UserError


def encoder_routes(service: Service) -> APIRouter:
    router, models = APIRouter(tags=["Vectors and labels"]), service.models

    @router.post("/v1/embeddings", **documented(schemas.EmbeddingFields, schemas.Embeddings, JSON))
    async def embeddings(request: Request) -> Response:
        """Give a vector for each text, as `mlpt embed` does."""
        fields = await service.read(request, schemas.EmbeddingFields)
        texts, is_long = texts_in(fields.input)
        has_choice = len(models.able_to("embed")) > 1  # OpenAI's clients must give a name, and many have it built in
        model = models.able_to("embed", fields.model if has_choice else None)[0]

        def work() -> Response:
            vectors, counts = zip(*model.embed(texts, fields.language), strict=True)
            if fields.dimensions not in (None, width := len(vectors[0])):
                raise UserError(f"The model's vectors have {width} dimensions, and cannot be given another number.")
            is_packed = fields.encoding_format == "base64"
            written = [
                base64.b64encode(each.astype("<f4")).decode() if is_packed else each.tolist() for each in vectors
            ]
            data = [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(written)]
            usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(counts))
            return JSONResponse({"object": "list", "model": model.name, "data": data, "usage": usage})

        return await service.run(request, work, is_long)

    @router.post("/search", **documented(schemas.SearchFields, schemas.Hits, JSON))
    async def search(request: Request) -> Response:
        """Find the documents that are closest to a query, and the passage of each that matched."""
        fields = await service.read(request, schemas.SearchFields)
        queries, _ = texts_in(fields.q)
        _, is_long = texts_in([*queries, *fields.documents])
        limits.check(len(queries) * min(fields.top, len(fields.documents)), limits.HITS, "The answer", "hits")
        model = models.able_to("embed", fields.model)[0]

        def work() -> Response:
            hits = model.search(queries, fields.documents, fields.top, fields.language, fields.query_language)
            found = [list(map(asdict, own)) for own in hits]
            return JSONResponse({"hits": found[0] if isinstance(fields.q, str) else found})

        return await service.run(request, work, is_long)

    @router.post("/predict", **documented(schemas.PredictFields, schemas.Predictions, JSON, FORM))
    async def predict(request: Request) -> Response:
        """Label a text or its words, as `mlpt predict` does."""
        fields = await service.read(request, schemas.PredictFields)
        texts, is_long = texts_in(fields.q)
        limits.check(max(map(len, texts)), limits.LABELLED_CHARACTERS, "A text", "characters")
        model = models.able_to("predict", fields.model)[0]

        def work() -> Response:
            found = [list(map(asdict, own)) for own in model.predict(texts, fields.language, fields.entities)]
            return JSONResponse({"predictions": found[0] if isinstance(fields.q, str) else found})

        return await service.run(request, work, is_long)

    @router.get("/v1/models")
    async def list_models(request: Request) -> dict[str, Any]:
        """List the models, and what each can do."""
        service.access.check_key(request.headers, request.query_params.get("api_key"))
        listed = [
            {"id": model.name, "object": "model", "created": 0, "owned_by": "mlpt", "tasks": model.tasks}
            for model in models.named.values()
        ]
        return {"object": "list", "data": listed}

    return router
