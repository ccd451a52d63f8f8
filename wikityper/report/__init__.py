"""report.html: one self-contained page about a run."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from wikityper.common.files import write_bytes
from wikityper.pipeline.job import Job
from wikityper.report.content import content

_PAGE = Path(__file__).with_name("page")
_TEMPLATES = Environment(loader=FileSystemLoader(_PAGE), autoescape=True, lstrip_blocks=True)


def write_report(job: Job, record: dict[str, Any]) -> None:
    """`record` is what run.json holds."""
    style, script = ((_PAGE / name).read_text("utf-8") for name in ("report.css", "report.js"))
    page = _TEMPLATES.get_template("report.html").render(
        content(job, record),
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    # A file's name need not be Unicode.
    write_bytes(job.workspace.report, page.encode(errors="replace"))
