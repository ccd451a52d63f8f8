import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import torch
import transformers

import wikityper as api
from tests import wikis
from tests.docs import blocks
from wikityper.extractors.registry import ENTRY_POINTS, all_aspects

PAGES = [wikis.page(number) for number in range(1000, 1006)]
KINDS = [wikis.kind_of(page["id"]) for page in PAGES]


def run(folder, encoder, settings=(), **options):
    (folder / "taxonomy.tsv").write_text(wikis.TAXONOMY)
    return api.run(
        folder / "ws",
        dump=wikis.write_dump(folder, map(wikis.page, range(1, 201))),
        labels=[wikis.write_labels(folder / "labels.tsv", range(1, 151))],
        taxonomy=folder / "taxonomy.tsv",
        settings={"text.model": encoder, **dict(settings)},
        **{"aspects": ["lexical", "text"]} | options,
    )


@pytest.fixture(scope="module")
def ws(prefect_api, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    run(folder, shutil.copytree(tiny_encoder, folder / "encoder"))
    return folder / "ws"


def test_the_callers_random_numbers_and_logging_stay_as_they_were(
    prefect_api, tiny_encoder, tmp_path
):
    def host():
        bars = transformers.logging.is_progress_bar_enabled()
        return torch.get_rng_state().tolist(), transformers.logging.get_verbosity(), bars

    torch.manual_seed(123)
    before = host()
    assert before[1:] == (transformers.logging.WARNING, True)
    run(tmp_path, tiny_encoder, {"text.finetune": "alone", "text.max_steps": 2})
    with api.load(tmp_path / "ws") as model:
        model.type(PAGES)
    assert host() == before


def best(results):
    return [result.types[0].id for result in results]


def test_a_workspace_reads_as_tables(ws):
    outputs = api.open_workspace(ws)
    assert outputs.articles(columns=["title"])["title"][0].as_py() == "Page 1"
    assert outputs.predictions("enwiki")["types"][199].as_py()[0]["id"] == wikis.kind_of(200)
    features = outputs.features("text")
    assert features["page_id"].to_pylist() == list(range(1, 201))
    assert len(features["vector"][0]) == 96
    assert outputs.status()["articles"] == {"enwiki": 200}
    with pytest.raises(api.InputError, match="did you mean 'enwiki'"):
        outputs.articles("enwik")


def test_a_model_types_mappings_documents_and_tables(ws):
    with api.load(ws) as model:
        assert best(model.type(PAGES * 500)) == KINDS * 500
        assert best(model.type([api.Document(text="feathers beak wings")])) == ["bird"]
        table = api.open_workspace(ws).articles()
        assert best(model.type(table)) == [wikis.kind_of(n) for n in range(1, 201)]
        assert model.type([]) == []
        with pytest.raises(api.InputError, match=r"article 1: .* needs a `title` or a `text`"):
            model.type([PAGES[0], {"Text": "a bird"}])
        with pytest.raises(api.InputError, match="give a list"):
            model.type(PAGES[0])


def test_a_model_folder_works_alone_and_names_no_local_path(ws, tmp_path):
    copy = shutil.copytree(ws / "model", tmp_path / "copy")
    assert not any(str(ws.parent).encode() in f.read_bytes() for f in copy.rglob("*.*"))
    assert "150 labelled pages: enwiki 150" in (copy / "README.md").read_text()
    hidden = ws.parent.rename(tmp_path / "hidden")
    try:
        assert best(api.load(copy).type(PAGES)) == KINDS
    finally:
        hidden.rename(ws.parent)


def test_a_model_loads_by_its_hub_name_without_prefect(ws, tmp_path):
    repository, commit = tmp_path / "models--someone--birds", "0" * 40
    shutil.copytree(ws / "model", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    script = f"""if True:
        import sys, wikityper
        results = wikityper.load("someone/birds").type({PAGES})
        print(results[0].types[0].id, "prefect" in sys.modules)
    """
    cache = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | cache)
    assert printed.decode().split() == [KINDS[0], "False"]


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="neither a workspace nor a model"):
        api.load(tmp_path)
    with pytest.raises(api.InputError, match="no such folder"):
        api.load(tmp_path / "missing")


def test_the_manuals_examples_run(ws, tmp_path, monkeypatch, capsys):
    shutil.copytree(ws, tmp_path / "ws")
    monkeypatch.chdir(tmp_path)
    for example in blocks("docs/python.md", "python")[:2]:
        exec(example, {})
    typed, ran = capsys.readouterr().out.splitlines()
    assert typed.split()[0] in wikis.WORDS
    assert ran.startswith("200 {'precision'")


def test_the_manuals_extractor_registers_through_an_entry_point(
    prefect_api, tiny_encoder, tmp_path, monkeypatch, request
):
    source = blocks("docs/python.md", "python")[2]
    assert source.count("\n") < 40
    (tmp_path / "shapes.py").write_text(source)
    (project,) = map(tomllib.loads, blocks("docs/python.md", "toml"))
    ((name, target),) = project["project"]["entry-points"][ENTRY_POINTS].items()
    (installed := tmp_path / "shapes-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: shapes\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[{ENTRY_POINTS}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    all_aspects.cache_clear()
    request.addfinalizer(all_aspects.cache_clear)

    outputs = run(tmp_path, tiny_encoder, aspects=["lexical", "shape"])
    text = wikis.page(1)["text"]
    assert outputs.features("shape")["vector"][0].as_py() == pytest.approx(
        [0, 0, 7 / len(text)], abs=1e-3
    )
    manifest = json.loads((tmp_path / "ws/model/model.json").read_text())
    assert list(manifest["extractors"]) == ["lexical", "shape"]
    assert best(api.load(tmp_path / "ws").type(PAGES)) == KINDS


def test_a_loaded_model_outlives_its_folder(ws, tmp_path):
    model = api.load(shutil.copytree(ws / "model", tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    assert best(model.type(PAGES)) == KINDS
