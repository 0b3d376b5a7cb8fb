"""XLM-R: a BERT that names its head differently, and counts positions from after the padding id."""

from dataclasses import replace

from mlpt.interop.families.bert import BERT
from mlpt.interop.families.family import Labeller

XLM_ROBERTA = replace(
    BERT,
    title="XLM-R",
    architecture="XLMRobertaModel",
    prefix="roberta.",
    head={
        "mlm_transform.dense": "lm_head.dense",
        "mlm_transform.norm": "lm_head.layer_norm",
        "mlm_bias": "lm_head.decoder.bias",
        "output_embedding": "lm_head.decoder.weight",
    },
    classifier=Labeller(
        "XLMRobertaForSequenceClassification",
        "tanh",
        {"label_head": "classifier.out_proj", "label_head.transform.dense": "classifier.dense"},
    ),
    tagger=Labeller("XLMRobertaForTokenClassification", "none", {"label_head": "classifier"}),
    copies={"lm_head.decoder.bias": ("lm_head.bias",)},
    first_position=lambda their_config: their_config.pad_token_id + 1,
)
