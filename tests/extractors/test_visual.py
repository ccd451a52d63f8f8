import io
import shutil
import struct
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.signal import accuracy
from tests.tiny import CPU, TAXONOMY, fitted, media_of, write_backbone
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.extractors.encoder import Encoder
from wikityper.extractors.visual import Visual, VisualInput, VisualSettings
from wikityper.extractors.visual.canvas import is_usable, tile
from wikityper.extractors.visual.network import VisualParts, VLBert
from wikityper.extractors.visual.regions import RegionReader, Regions

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
COLOURS = {1: RED, 2: GREEN, 4: BLUE}
TEXT = "a tree with leaves"
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="300" height="300"/>'


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def plain(colour, size=(64, 64), kind="PNG"):
    return saved(Image.new("RGB", size, colour), kind)


def noisy(colour, random):
    pixels = random.normal(colour, 60, (*random.integers(64, 90, 2), 3))
    return saved(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "JPEG")


def claiming(width, height):
    """A small PNG whose header gives another size."""
    content = plain(RED)
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


CUT_OFF = plain(RED)[:60]


def pages(count, seed):
    """The same text throughout; only the pictures tell the label."""
    random = np.random.default_rng(seed)
    labels = random.choice(list(COLOURS), count).tolist()
    pictures = [[noisy(COLOURS[n], random) for _ in range(random.integers(1, 4))] for n in labels]
    return [VisualInput(TEXT, files) for files in pictures], labels


def fit(models, folder, inputs, labels, **settings):
    files, labelled = {"Unused.svg": SVG}, []
    for number, (page, label) in enumerate(zip(inputs, labels, strict=True)):
        own = {f"{number}-{place}.jpg": file for place, file in enumerate(page.pictures)}
        files |= own
        labelled.append((Article(text=page.text, pictures=list(own)), (label,)))
    visual = Visual(VisualSettings(**models, **settings), CPU)
    return fitted(visual, folder, labelled=labelled, media=media_of(folder / "pictures", files))


@pytest.fixture(scope="module")
def models(tiny_encoder, tmp_path_factory):
    backbone = write_backbone(tmp_path_factory.mktemp("backbone"))
    return {"model": tiny_encoder, "backbone": str(backbone)}


@pytest.fixture(scope="module")
def visual(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visual")
    return fit(models, folder, *pages(48, seed=0), epochs=20, head_learning_rate=0.01)


def test_label_is_learnt_from_the_pictures_and_lost_when_they_are_shuffled(visual):
    (train, train_labels), (test, test_labels) = pages(48, seed=0), pages(90, seed=1)
    known, unknown = visual.encode(train), visual.encode(test)
    assert accuracy(known, train_labels, unknown, test_labels) > 0.95
    assert np.mean(unknown.values[:, -len(TAXONOMY) :].argmax(1) == test_labels) > 0.95
    shuffled = [test[number] for number in np.random.default_rng(2).permutation(len(test))]
    assert accuracy(known, train_labels, visual.encode(shuffled), test_labels) < 0.5


def test_vector_does_not_depend_on_its_neighbours(visual):
    inputs = [VisualInput("sea", [plain(RED)] * 3), VisualInput(TEXT * 3, [plain(BLUE)])]
    alone = np.concatenate([visual.encode([page]).values for page in inputs])
    np.testing.assert_allclose(visual.encode(inputs).values, alone, atol=0.01)
    assert visual.encode([]).values.shape == (0, alone.shape[1])


def test_read_keeps_the_first_usable_pictures(tmp_path):
    files = {
        "Icon.png": plain(RED, (20, 20)),
        "Rule.png": plain(RED, (600, 2)),
        "Drawing.svg": SVG,
        "Empty.png": b"",
        "Huge.png": claiming(10_000, 10_000),
        "Bomb.png": claiming(100_000, 100_000),
        "Script.eps": plain(RED, kind="EPS"),
        "Thumbnail.svg": plain(RED),
        "Photo.jpg": plain(GREEN, kind="JPEG"),
        "Third.png": plain(BLUE),
    }
    media, visual = media_of(tmp_path, files), Visual(VisualSettings(max_pictures=2), CPU)
    page = visual.read(Article(title="Oak", pictures=["Missing.png", *files]), media)
    assert page == VisualInput("Oak", [files["Thumbnail.svg"], files["Photo.jpg"]])
    assert visual.read(Article(title="Oak", pictures=list(files)[:7]), media) is None


def test_picture_that_fails_to_decode_is_left_out(visual):
    assert is_usable(CUT_OFF, 64)
    lists = [[CUT_OFF], [CUT_OFF, plain(RED)], [plain(RED)]]
    features = visual.encode([VisualInput(TEXT, pictures) for pictures in lists])
    assert features.present.tolist() == [False, True, True]
    np.testing.assert_allclose(features.values[1], features.values[2], atol=0.01)


@pytest.mark.parametrize("pictures", [[], [CUT_OFF]])
def test_no_examples_make_every_article_absent(models, tmp_path, pictures):
    visual = fit(models, tmp_path, [VisualInput(TEXT, pictures)], [1])
    assert visual.encode([VisualInput(TEXT, [plain(RED)])]).present.tolist() == [False]


def test_text_only_learns_from_articles_without_pictures(models, tmp_path):
    inputs = [VisualInput("a bird that sings", []), VisualInput("a river", [CUT_OFF])]
    visual = fit(models, tmp_path, inputs, [1, 4], text_only=True, epochs=40, learning_rate=0.003)
    features = visual.encode([*inputs, VisualInput("", [CUT_OFF])])
    assert features.present.tolist() == [True, True, False]
    assert features.values[:2, -len(TAXONOMY) :].argmax(1).tolist() == [1, 4]


def test_fit_is_repeatable_and_outlives_its_models_and_folder(models, tmp_path):
    copies = {key: str(shutil.copytree(path, tmp_path / key)) for key, path in models.items()}
    inputs, labels = pages(6, seed=0)
    first, second = (fit(copies, tmp_path / name, inputs, labels) for name in "ab")
    for path in copies.values():
        shutil.rmtree(path)
    moved = Visual(second.settings, CPU)
    moved.load((tmp_path / "b" / "fitted").rename(tmp_path / "moved"))
    np.testing.assert_array_equal(moved.encode(inputs).values, first.encode(inputs).values)


@pytest.mark.parametrize("freeze", [True, False])
def test_word_embeddings_are_tuned_only_on_request(models, tmp_path, freeze):
    fit(models, tmp_path, *pages(4, seed=0), tune_words=not freeze)
    before, after = (
        Encoder(model, 8).model.get_input_embeddings().weight
        for model in (models["model"], tmp_path / "fitted" / "encoder")
    )
    assert torch.equal(before, after) == freeze


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_text_and_regions_share_the_encoders_positions(models, tmp_path, family):
    from transformers import AutoConfig, AutoModel

    model = shutil.copytree(models["model"], tmp_path / "model")
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "max_position_embeddings": 20}
    AutoModel.from_config(AutoConfig.for_model(family, **sizes)).save_pretrained(model)
    page = VisualInput(TEXT * 50, [plain(RED)] * 4)
    visual = fit(models | {"model": str(model)}, tmp_path, [page], [1], max_tokens=512)
    assert visual.encode([page]).present.tolist() == [True]


@pytest.mark.parametrize(
    ("family", "sizes", "cause"),
    [
        ("t5", {"d_ff": 4, "num_layers": 1}, "has a decoder"),
        ("xlnet", {"d_inner": 4, "n_layer": 1, "n_head": 1}, "not built like BERT"),
    ],
)
def test_a_model_of_another_build_is_refused(models, tmp_path, family, sizes, cause):
    from transformers import AutoConfig, AutoModel

    model = shutil.copytree(models["model"], tmp_path / "model")
    AutoModel.from_config(AutoConfig.for_model(family, d_model=4, **sizes)).save_pretrained(model)
    with pytest.raises(InputError, match=cause):
        fit(models | {"model": str(model)}, tmp_path, *pages(1, seed=0))


def test_untrained_network_embeds_the_text_as_the_encoder_does(tiny_encoder):
    encoder = Encoder(tiny_encoder, 32)
    network = VLBert(encoder, VisualParts(torch.zeros(3), encoder.width, 2)).eval()
    seen = []
    encoder.model.embeddings.register_forward_hook(lambda _, __, output: seen.append(output))
    tokens = encoder.tokenise([TEXT])
    encoder(*encoder.pad(tokens))
    network(tokens, [Regions(np.eye(3), np.ones((3, 4)))])
    text, joint = seen
    torch.testing.assert_close(joint[:, :-3], text)  # two regions and END follow
    torch.testing.assert_close(joint[:, -3], joint[:, -2])  # regions share token and position


def test_each_region_describes_its_own_picture(models):
    lists = [[plain(RED), plain(BLUE)], [plain(RED), plain(GREEN)]]
    first, second = RegionReader(models["backbone"], CPU).read(lists)
    _, same, changed = np.linalg.norm(first.appearances - second.appearances, axis=1)
    assert same < changed / 2


def test_backbone_without_a_feature_map_is_refused(tmp_path):
    import timm

    timm.models.save_for_hf(timm.create_model("test_vit"), tmp_path, safe_serialization=True)
    with pytest.raises(InputError, match="not a convolutional network"):
        RegionReader(tmp_path, CPU)


def test_pictures_are_tiled_in_reading_order_and_keep_their_shape():
    image, boxes = tile([plain(RED), plain(GREEN, (200, 100)), plain(BLUE, (64, 128))], cell=40)
    assert image.size == (80, 80)
    np.testing.assert_allclose(boxes * 80, [[0, 0, 40, 40], [40, 10, 80, 30], [10, 40, 30, 80]])
    points = [(20, 20), (60, 20), (20, 60), (60, 60)]
    assert [image.getpixel(point) for point in points] == [RED, GREEN, BLUE, WHITE]


def animation(kind):
    first, second = (Image.new("RGB", (64, 64), colour) for colour in (RED, BLUE))
    return saved(first, kind, save_all=True, append_images=[second])


VARIED = {
    "animated GIF": (animation("GIF"), RED),
    "animated PNG": (animation("PNG"), RED),
    "animated WebP": (animation("WEBP"), RED),
    "transparent": (saved(Image.new("RGBA", (64, 64), (0, 0, 0, 0))), WHITE),
    "transparent palette": (saved(Image.new("P", (64, 64)), transparency=0), WHITE),
    "CMYK": (saved(Image.new("CMYK", (64, 64), (255, 0, 255, 0)), "JPEG"), GREEN),
    "16-bit": (saved(Image.new("I;16", (64, 64), 100 << 8)), (100, 100, 100)),
    "TIFF": (plain(BLUE, kind="TIFF"), BLUE),
}


@pytest.mark.parametrize("kind", VARIED)
def test_picture_looks_as_it_does_on_a_page(kind):
    content, colour = VARIED[kind]
    assert is_usable(content, 64)
    np.testing.assert_allclose(tile([content], 32).image.getpixel((16, 16)), colour, atol=3)


def test_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held on its side
    canvas = tile([saved(Image.new("RGB", (128, 64)), "JPEG", exif=exif)], 32)
    assert canvas.boxes.tolist() == [[0.25, 0, 0.75, 1]]


@given(st.sampled_from(list(VARIED)), st.integers(0, 300), st.binary(max_size=4), st.booleans())
def test_damaged_file_is_skipped_or_fits_its_cell(kind, place, damage, cut):
    content = VARIED[kind][0]
    content = content[:place] + damage + (b"" if cut else content[place + len(damage) :])
    if is_usable(content, 64) and (canvas := tile([content], 32)):
        assert canvas.image.size == (32, 32)
        assert 0 <= canvas.boxes.min() < canvas.boxes.max() <= 1
