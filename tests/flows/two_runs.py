"""A script that runs the example twice from Python, and fails if that changes its process.

Its arguments are the workspace, and settings as NAME=VALUE.
"""

import os
import sys
import warnings
from pathlib import Path

environment = dict(os.environ)

import wikityper  # noqa: E402
from wikityper.app.commands.demo import example_options  # noqa: E402

sys.modules["wikipedia2vec"] = None  # the example must run without this extra
workspace = Path(sys.argv[1])
options = example_options(workspace) | {"aspects": ["lexical", "links"]}
for _ in range(2):
    wikityper.run(workspace, **options, settings=dict(word.split("=") for word in sys.argv[2:]))
    assert not (changed := environment.items() ^ os.environ.items()), changed
assert "torchbiggraph" not in str(warnings.filters)
