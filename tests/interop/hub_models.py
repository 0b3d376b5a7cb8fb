"""Tiny models of transformers, with random weights, in folders that `hf:` opens."""

import torch
import transformers

_SHAPE = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 12, "num_hidden_layers": 2}
_WORDS = "[PAD] [unused1] [UNK] [CLS] [SEP] [MASK] , ( # 中 ##中 文 a b un under ##a ##b ##der ##do ##dog ##g dog"


def bert_tokenizer(lower=False):
    ids = {word: index for index, word in enumerate(_WORDS.split())}
    return transformers.BertTokenizer(vocab=ids, do_lower_case=lower)


def save_hub_model(folder, model_type="bert", tokenizer=None, kind=transformers.AutoModelForMaskedLM, **changes):
    """Its name for mlpt, the model and its tokeniser."""
    tokenizer = tokenizer or bert_tokenizer()
    settings = _SHAPE | {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id} | changes
    model = kind.from_config(transformers.AutoConfig.for_model(model_type, **settings))
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():  # also norms and biases, so that none can be left out
            parameter.normal_(std=0.5)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return f"hf:{folder}", model.eval(), tokenizer
