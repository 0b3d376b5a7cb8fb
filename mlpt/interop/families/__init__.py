"""The architectures of `transformers` that mlpt reads and writes. Each is one file, and one entry here."""

from mlpt.interop.families.bert import BERT
from mlpt.interop.families.eurobert import EUROBERT
from mlpt.interop.families.xlm_roberta import XLM_ROBERTA

# By the `model_type` of their config. An export takes the first that fits, so XLM-R leaves as a BERT.
FAMILIES = {"bert": BERT, "xlm-roberta": XLM_ROBERTA, "eurobert": EUROBERT}
