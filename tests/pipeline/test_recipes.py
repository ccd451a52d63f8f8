"""The recipes and the demo, on the bundled example with tiny networks."""

import json

import pytest
from PIL import Image

from tests.runs import all_predictions, record, stages
from tests.tiny import write_backbone
from wikityper.extractors.registry import ASPECTS
from wikityper.extractors.screenshot import find_chromium

needs_chromium = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")


@pytest.fixture
def tiny(tiny_encoder, tiny_base, tmp_path):
    write_backbone(backbone := tmp_path / "backbone")
    settings = {
        **{f"{name}.model": tiny_encoder for name in ("text", "hierarchy", "visual")},
        **{f"{name}.max_tokens": 24 for name in ("text", "hierarchy", "visual")},
        **{f"{name}.max_steps": 8 for name in ("text", "hierarchy", "visual")},
        "hierarchy.node_width": 4,
        "visual.backbone": backbone,
        "base.model": tiny_base,
        "screenshot.model": backbone,
    }
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def model_rows(ws):
    rows = [row for row in all_predictions(ws) if row["source"] == "model"]
    assert rows
    return rows


@needs_chromium
def test_the_demo_runs_every_aspect_and_uomfj_decides_three_ways(wikityper, tiny, tmp_path):
    ws = tmp_path / "demo"
    assert "model-written" in wikityper("demo", ws, *tiny).out
    assert [name for name in ASPECTS if stages(ws)[f"extract:{name}"]["coverage"] > 0.5] == [
        *ASPECTS
    ]
    assert record(ws)["test"]["f1"] > 70
    assert {file.suffix for file in ws.glob("model/**/*.*")} == {".json", ".md", ".safetensors"}
    typed = wikityper("predict", ws, *ws.glob("example/dumps/ja*"), "--limit", 9)
    assert len(typed.out.splitlines()) == 9

    assert "--wiki" in wikityper("screenshot", ws, "berlin", tmp_path / "a.png", status=2).err
    wikityper("screenshot", ws, "berlin", tmp_path / "a.png", "--wiki", "dewiki")
    assert Image.open(tmp_path / "a.png").size == (1000, 2000)

    wikityper("run", ws, "--recipe", "uomfj", "--aspects", "")
    assert "fit:text" in stages(ws)
    assert "extract:lexical" not in stages(ws)
    half = model_rows(ws)
    assert all(type_["score"] >= 0.5 for row in half for type_ in row["types"])

    wikityper("run", ws, "--set", "decide.rule=concept")
    assert stages(ws)["fit:text"]["computed"] == 0
    expected = [[type_["id"] for type_ in row["types"]] or ["0"] for row in half]
    assert [[type_["id"] for type_ in row["types"]] for row in model_rows(ws)] == expected

    wikityper("run", ws, "--set", "decide.rule=union", "--set", "text.copies=2")
    assert json.loads((ws / "model/classifier.json").read_text())["train"]["members"] == 5
    assert len(list(ws.glob("model/text/*/model.safetensors"))) == 2
    assert all(row["types"] for row in model_rows(ws))


def test_ousia_tunes_the_encoder_jointly_with_the_links(wikityper, tiny, tmp_path):
    ws = tmp_path / "demo"
    small = ["--set", "recipe=ousia", "--set", "links.dimensions=16", "--set", "links.mentions=0"]
    wikityper("demo", ws, *tiny, *small, "--aspects", "")
    assert list(stages(ws))[1:5] == ["fit:links", "extract:links", "fit:text", "extract:text"]
    assert all(1 <= len(row["types"]) <= 2 for row in model_rows(ws))
    saved = json.loads((ws / "model/classifier.json").read_text())
    names = [
        saved["taxonomy"]["nodes"][saved["types"][n]]["name"] for n in saved["tuned"]["pairs"][0]
    ]
    assert sorted(names) == ["Ship", "Weapon"]
