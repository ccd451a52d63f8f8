import pytest
import torch
from PIL import Image
from timm.layers import ConvNormAct

from tests.tiny import write_backbone
from wikityper.common.errors import InputError
from wikityper.extractors.backbone import Backbone
from wikityper.extractors.runtime import Runtime, seeded

IMAGES = [Image.new("RGB", (64, 96), colour) for colour in ("red", "blue")]


@pytest.fixture
def backbone(tmp_path):
    return Backbone(write_backbone(tmp_path / "tiny"))


def test_pixels_are_normalised_as_the_model_was_trained(backbone):
    pixels = backbone.pixels(IMAGES)
    assert pixels.shape == (2, 3, 96, 64)
    assert pixels.is_contiguous(memory_format=torch.channels_last)
    assert pixels[:, :, 0, 0].tolist() == [[1, -1, -1], [-1, -1, 1]]


def test_the_vector_is_the_mean_of_the_feature_map(backbone):
    pixels = backbone.pixels(IMAGES)
    assert backbone.size == 64
    assert backbone.feature_map(pixels).shape == (2, backbone.width, 3, 2)
    torch.testing.assert_close(backbone(pixels), backbone.feature_map(pixels).mean((2, 3)))


@pytest.mark.parametrize("dtype, error", [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("plain_stem", [True, False])
def test_freezing_keeps_the_output(backbone, plain_stem, dtype, error):
    if plain_stem:
        with seeded(0):
            backbone.model = torch.nn.Sequential(*(ConvNormAct(3, 3, 3) for _ in range(3)))
        backbone(backbone.pixels(IMAGES))  # gives the norms statistics
    expected = backbone.eval()(backbone.pixels(IMAGES))
    backbone.freeze(Runtime(torch.device("cpu"), dtype))
    pixels = backbone.pixels(IMAGES)
    output = backbone(pixels)
    assert (pixels.dtype, output.dtype) == (torch.float32 if plain_stem else dtype, dtype)
    assert (output - expected).norm() < error * expected.norm()


def test_changed_weights_are_saved_without_pickle(backbone, tmp_path):
    next(backbone.parameters()).data.neg_()
    backbone.save(tmp_path / "saved")
    again = Backbone(tmp_path / "saved")
    assert {f.name for f in (tmp_path / "saved").iterdir()} == {"config.json", "model.safetensors"}
    assert again.size == 64
    assert torch.equal(again(again.pixels(IMAGES)), backbone(backbone.pixels(IMAGES)))


@pytest.mark.parametrize("damaged", ["config.json", "model.safetensors"])
def test_a_damaged_folder_is_refused(tmp_path, damaged):
    (write_backbone(tmp_path) / damaged).write_text("{}")
    with pytest.raises(InputError, match="cannot be loaded as a timm model"):
        Backbone(tmp_path)
