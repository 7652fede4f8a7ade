"""One run: choose the mutants, decide them, and write the report."""

from dataclasses import dataclass

from oxkit import Context, OxError
from oxkit.shapes import to_json
from oxmutate.engine.deciding import Decided, Decider, Meter
from oxmutate.engine.frozen import (
    OldTests,
    compare,
    decide_with_old_tests,
    detect_with_old_settings,
    read_old_tests,
    with_abandoned_sources,
)
from oxmutate.engine.lock import only_run
from oxmutate.engine.options import RunOptions
from oxmutate.engine.project import Project, open_project
from oxmutate.engine.selection import Selection, select
from oxmutate.mutants import UNDETECTED, Status, Verdict
from oxmutate.reports import folder
from oxmutate.reports.building import build, cases_in, update
from oxmutate.reports.document import Document, place, reading
from oxmutate.reports.oracle import Oracle
from oxmutate.reports.scores import count_report


@dataclass(frozen=True)
class Finished:
    document: Document
    verdicts: list[Verdict]
    oracle: Oracle | None


def run_and_report(options: RunOptions, ctx: Context) -> Finished:
    if options.shard:
        folder.create(options.folder)
    # Shards are parts of one run, so they may share a project, though not a report folder.
    with only_run(options.folder if options.shard else options.root):
        decider = Decider(options, ctx, Meter(ctx))
        project = open_project(options)
        last = _last_report(options, ctx) if options.updates else None
        old = None if options.frozen_oracle is None else read_old_tests(project, options.frozen_oracle)
        project = with_abandoned_sources(project, old) if old else project
        selection = select(options, project, last, old, decider.warn)
        # What would stop the report from being saved should stop the run now, not in an hour.
        folder.create(options.folder)
        folder.read_history(options.folder)

        today = _decide_today(decider, project, selection, old)
        oracle = _consult(decider, project, selection, old, today) if old else None
        decider.check_cancelled()

        verdicts = [today.verdicts[mutant.id] for mutant in selection.reported]
        if last:
            document = update(last, options.root, selection.found, today.verdicts, today.cases)
        else:
            document = build(verdicts, today.cases)
        if base := selection.base or (last["oxmutate"].get("since") if last and options.ids else None):
            document["oxmutate"]["since"] = base
        if selection.shard:
            document["oxmutate"]["shard"] = selection.shard
        if oracle:
            document["oxmutate"]["frozenOracle"] = to_json(oracle)
        if not (base or selection.shard or (options.ids and not last)):
            folder.extend_history(options.folder, count_report(document).score, repeats=not options.updates)
        folder.save(options.folder, document)
        return Finished(document, verdicts, oracle)


def _last_report(options: RunOptions, ctx: Context) -> Document | None:
    """Only a sound report of ours can be updated: another tool's ids mean nothing here."""
    path = options.folder / folder.REPORT
    shown = folder.shown_path(ctx, path)
    try:
        with reading(path, shown) as last:
            if "oxmutate" not in last:
                ctx.warnings.append(f"{shown} is another tool's report, so its mutants are not kept")
                return None
            count_report(last)
            if set(cases_in(last)) != set(map(str, range(len(cases_in(last))))):
                raise ValueError("its tests are not numbered from 0")
            for file in last["files"].values():
                file["mutants"].sort(key=lambda entry: (place(entry), entry["id"]))
            return last
    except OxError as error:
        if error.kind == "bad-report":
            ctx.warnings.append(f"{error.message}, so its mutants are not kept")
        elif error.kind != "no-report":
            raise
        return None


def _decide_today(decider: Decider, project: Project, selection: Selection, old: OldTests | None) -> Decided:
    mutants = [*selection.reported, *selection.watched]
    today = Decided(
        {m.id: Verdict(m, Status.IGNORED, reason=m.ignored) for m in mutants if m.ignored is not None}
    )
    live = [mutant for mutant in mutants if mutant.ignored is None]
    decider.meter.total += len(live)
    for language, layout in project.layouts.items():
        if not (own := [mutant for mutant in live if language.owns(mutant.source.path)]):
            continue
        try:
            today.add(decider.decide(language, layout, project.tree, own))
        except OxError as error:
            # Deleting every test is the worst weakening, not a reason to give no answer.
            if not (error.kind == "no-tests" and old and old.paths[language] and old.differ(language)):
                raise
            today.add(decider.uncovered(own))
    return today


def _consult(
    decider: Decider, project: Project, selection: Selection, old: OldTests, today: Decided
) -> Oracle:
    suspects = [mutant for mutant in selection.watched if today.verdicts[mutant.id].status in UNDETECTED]
    live = [mutant for mutant in (*selection.reported, *suspects) if mutant.ignored is None]
    before = Decided()
    for language in project.layouts:
        own = [mutant for mutant in live if language.owns(mutant.source.path)]
        if own and old.swaps[language]:
            decider.meter.total += len(own)
            before.add(decide_with_old_tests(decider, project, old, language, own))
        verdicts = today.verdicts | before.verdicts
        left = [mutant for mutant in own if verdicts[mutant.id].status in UNDETECTED]
        if left and old.settings[language] and old.paths[language]:
            decider.meter.total += len(left)
            before.verdicts |= detect_with_old_settings(decider, project, old, language, left)
    return compare(old, before, today, selection.reported)
