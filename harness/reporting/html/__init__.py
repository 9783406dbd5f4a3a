"""Renders the self-contained HTML report: one section per log for team leads, and the leaderboard."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.leaderboard.leaderboard import Leaderboard
from harness.reporting import charts, formatting
from harness.reporting.html import glossary, process_map, table_splitting
from harness.reporting.html.log_sections import build_log_sections
from harness.reporting.html.scripts import build_content_security_policy, load_scripts
from harness.reporting.html.worklist.payload import encode_payload
from harness.reporting.papers.registry import build_reproduction
from harness.reporting.tables import builders
from harness.reporting.tables.encodings import build_encoding_tables
from harness.reporting.tuning import charts as tuning_charts
from harness.reporting.tuning import tables as tuning_tables
from harness.reporting.vega import assign_model_colors
from harness.reporting.verdicts.evidence import build_verdict_tables
from harness.reporting.verdicts.recommendations import format_verdict
from harness.scoring.results import Result

# A report with more rankings than this omits the diagnostics of the selected models.
_MAX_DETAILED_RANKINGS = 24

_ENVIRONMENT = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals |= {
    "build_encoding_tables": build_encoding_tables,
    "build_verdict_tables": build_verdict_tables,
    "builders": builders,
    "charts": charts,
    "format_period_change": formatting.format_period_change,
    "format_verdict": format_verdict,
    "glossary": glossary,
    "process_map": process_map,
    "table_splitting": table_splitting,
    "tuning_charts": tuning_charts,
    "tuning_tables": tuning_tables,
}
_ENVIRONMENT.filters |= {
    "count": "{:,.0f}".format,
    "date": formatting.format_date,
    "days": formatting.format_days,
    "payload": encode_payload,
    "percent": formatting.format_percent,
    "successor": formatting.format_successor,
}


def render_notebook_html(leaderboard: Leaderboard, failures: list[str], report_path: Path) -> str:
    """Render each ranking's verdict and table as an HTML fragment, without scripts, for a notebook."""
    template = _ENVIRONMENT.get_template("notebook.html")
    return template.render(leaderboard=leaderboard, failures=failures, report_path=report_path)


def render_report_html(leaderboard: Leaderboard) -> str:
    """Render `report.html`, with its styles, scripts and chart data inline."""
    rankings = leaderboard.rankings
    return render_page(
        "report.html",
        "report.js",
        leaderboard=leaderboard,
        reproduction=build_reproduction(leaderboard),
        logs=build_log_sections(leaderboard),
        anchors={ranking.benchmark_key: f"ranking-{index}" for index, ranking in enumerate(rankings, 1)},
        colors=assign_model_colors(rankings),
        show_diagnostics=len(rankings) <= _MAX_DETAILED_RANKINGS,
    )


def render_page(template: str, entry_point: str, **context: object) -> str:
    """Render `template` with `context`, and with the scripts that the JavaScript file `entry_point` needs."""
    scripts = load_scripts(entry_point)
    policy = build_content_security_policy(scripts)
    return _ENVIRONMENT.get_template(template).render(
        context, scripts=scripts, content_security_policy=policy
    )


def render_tuning_html(result: Result) -> str:
    """Render a self-contained page with the trial tables and charts of a tuned `result`."""
    return render_page("tuning_page.html", "report.js", result=result)
