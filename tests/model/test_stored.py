import json

import pytest
import torch

from mlpt.errors import UserError
from mlpt.model.sequences import Sequences
from mlpt.model.stored import WEIGHTS, Model
from tests.toy import BLOCKS, random_sentences, toy_transformer, toy_vocabulary


def save(folder, block="default", **changes):
    model = Model(toy_transformer(block, **changes).eval(), toy_vocabulary(), ("de",))
    model.save(folder)
    return model


@pytest.mark.parametrize("block", BLOCKS)
def test_a_loaded_model_is_the_saved_one(tmp_path, block):
    saved, loaded = save(tmp_path / "model", block, dropout=0.5), Model.load(tmp_path / "model")
    source = Sequences.of(random_sentences([5, 9]))
    torch.testing.assert_close(loaded.transformer.state_dict(), saved.transformer.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(loaded.transformer.encode(source), saved.transformer.encode(source))
    assert loaded.transformer.config == saved.transformer.config
    assert (loaded.vocabulary.proto, loaded.vocabulary.languages) == (saved.vocabulary.proto, ("en", "de", "fr"))
    assert loaded.target_languages == ("de",)


def test_saving_again_replaces_the_weights_and_leaves_three_files_of_one_mode(tmp_path):
    folder = tmp_path / "model"
    save(folder)
    later = save(folder, seed=1)
    assert torch.equal(Model.load(folder).transformer.embedding, later.transformer.embedding)
    assert {path.name for path in folder.iterdir()} == {"config.json", WEIGHTS, "sentencepiece.model"}
    assert len({path.stat().st_mode for path in folder.iterdir()}) == 1


def test_saving_into_an_empty_folder_writes_a_whole_model(tmp_path):
    saved = save(tmp_path)
    assert Model.load(tmp_path).vocabulary.proto == saved.vocabulary.proto


def test_a_run_folder_stands_for_its_model(tmp_path):
    (tmp_path / "run.json").touch()
    with pytest.raises(UserError, match="no model yet"):
        Model.load(tmp_path)
    save(tmp_path / "model")
    assert Model.load(tmp_path).target_languages == ("de",)


@pytest.mark.parametrize("name", ["config.json", WEIGHTS, "sentencepiece.model"])
def test_a_cut_file_is_named(tmp_path, name):
    save(tmp_path / "model")
    path = tmp_path / "model" / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=name):
        Model.load(tmp_path / "model")


def test_weights_of_another_shape_are_refused(tmp_path):
    save(tmp_path / "model")
    path = tmp_path / "model" / "config.json"
    description = json.loads(path.read_text())
    description["model"]["encoder_layers"] = 3
    path.write_text(json.dumps(description))
    with pytest.raises(UserError, match="another model"):
        Model.load(tmp_path / "model")
