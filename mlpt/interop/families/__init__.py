"""The architectures of `transformers` that mlpt reads and writes. Each is one file, and one entry here."""

from mlpt.interop.families.bert import BERT
from mlpt.interop.families.eurobert import EUROBERT, MINISTRAL
from mlpt.interop.families.m2m_100 import M2M_100
from mlpt.interop.families.marian import MARIAN
from mlpt.interop.families.mbart import MBART
from mlpt.interop.families.modernbert import MODERNBERT
from mlpt.interop.families.t5 import MT5, T5
from mlpt.interop.families.xlm_roberta import XLM_ROBERTA
from mlpt.model.stored import Model

# By the `model_type` of their config. An encoder is exported as the first that fits, so XLM-R leaves as a BERT.
FAMILIES = {
    "bert": BERT,
    "xlm-roberta": XLM_ROBERTA,
    "eurobert": EUROBERT,
    "modernbert": MODERNBERT,
    "ministral": MINISTRAL,
    "m2m_100": M2M_100,
    "mbart": MBART,
    "marian": MARIAN,
    "t5": T5,
    "mt5": MT5,
}


def was_a_translator(model: Model) -> bool:
    """Whether it descends from an imported model with a decoder, whose training mlpt has not seen."""
    return model.origin is not None and FAMILIES[model.origin.model_type].translates
