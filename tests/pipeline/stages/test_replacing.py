import pytest

from tests import wikis
from wikityper.common.errors import InputError
from wikityper.flows.run import run_locked
from wikityper.pipeline.stages.replacing import fall_in_score
from wikityper.pipeline.workspace import Workspace


def test_only_a_clear_fall_between_like_scores_counts():
    def scores(f1, pages=2000):
        return {"f1": f1, "pages": pages}

    assert "from 95.0 to 90.0" in fall_in_score(scores(95), scores(90))
    assert fall_in_score(scores(95), scores(94.2)) is None
    assert fall_in_score(scores(95, 50), scores(90, 50)) is None


def test_a_model_of_another_taxonomy_is_never_kept_in_use(after_run, tmp_path):
    workspace = Workspace(after_run("--aspects", "lexical"))
    before = wikis.content_of(workspace.predictions)
    (tmp_path / "taxonomy.tsv").write_text(wikis.TAXONOMY.replace("life\t\n", "sky\t\nlife\t\n"))
    wikis.write_labels(tmp_path / "train.tsv", {n: wikis.kind_of(n // 3) for n in range(1, 151)})
    with workspace.writing(), pytest.raises(InputError, match="has another taxonomy"):
        run_locked(workspace, {}, unattended=True)
    assert wikis.content_of(workspace.predictions) == before
