"""What one server takes on. docs/reference/http.md states each limit."""

from mlpt.serve.failures import RefusalError

BODY_BYTES = 2_000_000  # also of a request's address and headers
CHARACTERS = 100_000
TEXTS = 2_048
HITS = 10_000  # for all the queries of a search
LABELLED_CHARACTERS = 50_000  # of one text, which cannot be shared among batches
GLOSSARY_TERMS = 2_000
TERM_CHARACTERS = 200
UPLOAD_BYTES = 20_000_000
TEXT_FILE_BYTES = 5_000_000
UNPACKED_BYTES = 50_000_000
DOCUMENT_CHARACTERS = 2_000_000
SHORT_CHARACTERS = 1_000  # a request with more is long, as is every file
SHORT_REQUESTS = 256  # in progress at once
LONG_REQUESTS = 16
ARRIVAL_SECONDS = 120  # for a body to arrive


def check(amount: int, limit: int, subject: str, unit: str) -> None:
    if amount > limit:
        raise RefusalError(413, f"{subject} has more than {limit:,} {unit}, which is the limit. Send it in parts.")
