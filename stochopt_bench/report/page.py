"""The report: one page, with its figures and tables beside it."""

import pprint
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from stochopt_bench import files
from stochopt_bench.analysis import protocol
from stochopt_bench.analysis.findings import Findings
from stochopt_bench.report import escaping, explore, html, pens
from stochopt_bench.report.exports import Exports, ShownFigure, ShownTable
from stochopt_bench.report.figures import kinds
from stochopt_bench.report.figures.profiles import profiles
from stochopt_bench.report.figures.progress import progress
from stochopt_bench.report.latex import methods
from stochopt_bench.report.tables import across, details
from stochopt_bench.report.tables.ranking import ranking
from stochopt_bench.report.view import ProblemView, StudyView

_DETAILS = (
    ("comparisons", "Paired comparisons", details.comparisons),
    ("targets", "Cost to each target", details.targets),
    ("tuning", "Tuning", details.tuning),
    ("settings", "All settings", details.settings),
)


@dataclass(frozen=True)
class Section:
    """All that the page shows of one problem."""

    view: ProblemView
    anchor: str
    description: str
    findings: Findings
    warnings: list[str]  # the caveats that are more than notes on the problem
    headline: ShownFigure | None
    figures: list[ShownFigure]
    ranking: ShownTable | None
    details: dict[str, ShownTable | None]  # by heading


def write(
    whole: StudyView, folder: Path, *, svg: bool, jobs: int | None, columns: Sequence[str] | None
) -> Path:
    """Write the report and return its page. `Results.report` describes the arguments."""
    files.check_report_folder(folder)
    study, looks = whole.study, pens.looks(whole.study.experiment.methods)
    exports = Exports(looks, ["pdf", "png", "svg"] if svg else ["pdf", "png"])
    overviews = _overviews(whole, exports)
    stems = escaping.file_names(whole.problems)
    figures = {name: _figures(view, stems[name], exports) for name, view in whole.problems.items()}
    # Much of the explorer's work is compression, which needs no GIL.
    with ThreadPoolExecutor(1) as thread, exports.drawing(jobs):
        sections = [
            _section(view, stems[name], figures[name], exports, columns)
            for name, view in whole.problems.items()
        ]
        methods_files = methods.files(study, looks)
        words = {
            "scope": protocol.scope(study),
            "summary": exports.table("summary", across.summary(whole)),
            "problems": exports.table("problems", across.problems(study)),
            "failures": exports.table("failures", across.failures(study)),
            "paragraph": protocol.paragraph(study),
            "references": protocol.references(study),
        }
        explorer = thread.submit(explore.bundle, whole, looks)
        template = html.compiled("report.html")
    page = template.render(
        title=study.experiment.name,
        experiment=study.experiment,
        unfinished=study.unfinished,
        looks=looks,
        sections=sections,
        overviews=overviews,
        explorer=explorer.result(),
        methods_files=methods_files,
        suite=pprint.pformat(_without_blanks(study.experiment.suite), width=90, sort_dicts=False),
        **words,
    )
    files.publish(folder, exports.files | methods_files | {files.REPORT_PAGE: page.encode()})
    return folder / files.REPORT_PAGE


def _figures(view: ProblemView, stem: str, exports: Exports) -> dict[str, ShownFigure | None]:
    return {
        name: exports.figure(
            f"{stem}-{name}", kind.plots(view, exports.looks), kind.heading, kind.caption
        )
        for name, kind in kinds.kinds(view).items()
    }


def _section(
    view: ProblemView,
    stem: str,
    figures: dict[str, ShownFigure | None],
    exports: Exports,
    columns: Sequence[str] | None,
) -> Section:
    found = view.study.findings[view.name]
    return Section(
        view=view,
        anchor=f"problem-{stem}",
        description=protocol.describe(view.facts),
        findings=found,
        warnings=[caveat for caveat in found.caveats if caveat not in view.facts["notes"]],
        headline=figures["convergence"],
        figures=[figure for name, figure in figures.items() if figure and name != "convergence"],
        ranking=exports.table(f"{stem}-ranking", ranking(view, columns)),
        details={
            heading: exports.table(f"{stem}-{name}", make(view)) for name, heading, make in _DETAILS
        },
    )


def _overviews(whole: StudyView, exports: Exports) -> list[ShownFigure]:
    """The figures that span the problems."""
    if len(whole.problems) == 1:
        return []
    views, looks = whole.problems.values(), exports.looks
    side_by_side = [plot for view in views for plot in progress(view, looks, with_settings=True)]
    profile_plots = profiles(whole.study, looks)
    figures = [
        exports.figure(
            "convergence", side_by_side, "Convergence", kinds.convergence_caption(views)
        ),
        exports.figure(
            kinds.PROFILES, profile_plots, "Performance profiles", kinds.PROFILES_CAPTION
        ),
    ]
    return [figure for figure in figures if figure]


def _without_blanks(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_blanks(each) for key, each in value.items() if each is not None}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value
