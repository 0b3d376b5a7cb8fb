import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from mlpt.model.sequences import Sequences
from mlpt.model.stored import WEIGHTS, Model
from mlpt.support.errors import UserError
from tests.toy import BLOCKS, random_sentences, toy_transformer, toy_vocabulary

SAMPLES = Path(__file__).parents[1] / "formats"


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


@pytest.mark.parametrize("name", [WEIGHTS, "sentencepiece.model"])
@pytest.mark.parametrize("sample", ["v1/run/model", "model-v1-masked-only", "model-v2"])
def test_a_second_half_of_zeros_is_found_in_every_format_version(tmp_path, sample, name):
    path = shutil.copytree(SAMPLES / sample, tmp_path / "model") / name
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(UserError, match=f"{name} is .* Restore it"):
        Model.load(tmp_path / "model")


@given(st.sampled_from([WEIGHTS, "sentencepiece.model"]), st.floats(0.25, 1, exclude_max=True), st.integers(0, 7))
def test_any_flipped_bit_is_found(name, place, bit):
    with TemporaryDirectory() as folder:
        path = shutil.copytree(SAMPLES / "model-v2", Path(folder, "model")) / name
        content = bytearray(path.read_bytes())
        content[int(place * len(content))] ^= 1 << bit
        path.write_bytes(content)
        with pytest.raises(UserError, match=f"{name} is damaged"):
            Model.load(path.parent)


def test_one_lost_disk_block_is_found_without_a_checksum(tmp_path):
    path = shutil.copytree(SAMPLES / "v1/run/model", tmp_path / "model") / WEIGHTS
    with path.open("r+b") as file:
        file.seek(20 * 4096)
        file.write(bytes(4096))
    with pytest.raises(UserError, match="embedding has a stretch of zeros"):
        Model.load(path.parent)


def test_the_zeros_that_an_imported_model_may_have_are_no_damage(tmp_path):
    path = shutil.copytree(SAMPLES / "model-v1-masked-only", tmp_path / "model") / WEIGHTS
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    weights["embedding"][:200] = weights["encoder.segment_embedding.weight"][:] = weights["mlm_bias"][:] = 0
    save_file(weights, path)
    torch.testing.assert_close(Model.load(path.parent).transformer.state_dict(), weights, atol=0, rtol=0)


@pytest.mark.parametrize("version", [1, 2])
def test_a_kill_between_new_weights_and_their_description_leaves_a_model_that_opens(tmp_path, version):
    folder = shutil.copytree(SAMPLES / {1: "v1/run/model", 2: "model-v2"}[version], tmp_path / "model")
    description, later = (folder / "config.json").read_bytes(), Model.load(folder)
    later.transformer.embedding.add_(1)
    later.save(folder)
    (folder / "config.json").write_bytes(description)
    assert Model.load(folder).fingerprint == later.fingerprint
