"""One seed of transfer.py's peer: transformers' Trainer, at its fastest settings, with its scores as a line of JSON."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import seqeval.metrics
import transformers

from mlpt.data.labelled.examples import Labelled, Tagged, read_labelled, read_tagged

IGNORED = -100


def encoded(example: Labelled | Tagged, tokenizer: Any, labels: list[str]) -> dict[str, Any]:
    """As in the library's own examples, a word's first piece has its tag."""
    if isinstance(example, Labelled):
        return {**tokenizer(*example.texts, truncation=True), "labels": labels.index(example.label)}
    pieces = tokenizer(list(example.words), is_split_into_words=True, truncation=True)
    words = pieces.word_ids()
    tags = [
        IGNORED if word in (None, before) else labels.index(example.tags[word])
        for word, before in zip(words, [None, *words], strict=False)
    ]
    return {**pieces, "labels": tags}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("files", type=Path, nargs="+", help="for training, for validation, then for testing")
    for name, kind in {"--seed": int, "--lr": float, "--epochs": float, "--batch": int}.items():
        parser.add_argument(name, type=kind, required=True)
    parser.add_argument("--frozen-embedding", action="store_true")
    given = parser.parse_args()

    tags_words = given.files[0].suffix == ".txt"
    files = [(read_tagged if tags_words else read_labelled)(path) for path in given.files]
    labels = sorted({label for examples in files for example in examples for label in example.labels})
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model)
    train, valid, *tests = ([encoded(example, tokenizer, labels) for example in examples] for examples in files)

    def score(output: transformers.EvalPrediction) -> dict[str, float]:
        predicted, gold = np.argmax(output.predictions, -1), np.asarray(output.label_ids)
        if not tags_words:
            return {"score": 100 * (predicted == gold).mean()}
        wanted, found = (
            [[labels[tag] for tag in row[known != IGNORED]] for row, known in zip(rows, gold, strict=True)]
            for rows in (gold, predicted)
        )
        return {"score": 100 * seqeval.metrics.f1_score(wanted, found)}

    transformers.set_seed(given.seed)
    kind = (
        transformers.AutoModelForTokenClassification if tags_words else transformers.AutoModelForSequenceClassification
    )
    # mlpt drops no attention weights, and a CPU's fast kernel cannot.
    model = kind.from_pretrained(given.model, num_labels=len(labels), attention_probs_dropout_prob=0.0)
    model.get_input_embeddings().requires_grad_(not given.frozen_embedding)
    collator = transformers.DataCollatorForTokenClassification if tags_words else transformers.DataCollatorWithPadding
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            seed=given.seed,
            learning_rate=given.lr,
            warmup_steps=0.1,
            num_train_epochs=given.epochs,
            per_device_train_batch_size=given.batch,
            per_device_eval_batch_size=16,
            train_sampling_strategy="group_by_length",
            optim="adamw_torch_fused",
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            metric_for_best_model="score",
            load_best_model_at_end=True,
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(model, settings, collator(tokenizer), train, valid, compute_metrics=score)
        trainer.train()
        scores = {"valid": trainer.state.best_metric}
        trainer._get_eval_sampler = lambda examples: range(len(examples))
        for path, examples in zip(given.files[2:], tests, strict=True):
            by_length = sorted(examples, key=lambda example: len(example["input_ids"]))
            scores[path.parent.name] = trainer.predict(by_length).metrics["test_score"]
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
