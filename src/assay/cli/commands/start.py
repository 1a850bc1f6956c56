"""Commands that write a first suite and run it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from assay.cli.options import (
    AllowUncertified,
    Baseline,
    Candidate,
    Grader,
    Json,
    Profile,
    StoreLocation,
    SuitePath,
    numbers_by_name,
    pairs,
    swept_values,
    values_by_name,
)
from assay.cli.output import (
    command_line,
    open_variants,
    print_json,
    show_outcome,
    show_page,
    showing_progress,
)
from assay.cli.process import defer_numpy_tools
from assay.records.messages import set_language, t

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the suite goes.")] = Path(),
    data: Annotated[
        Path | None, typer.Option(help="Your own file of questions and answers, in place of the sample.")
    ] = None,
    question: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of questions.")] = None,
    candidate: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of new answers.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of approved answers.")] = None,
    facts: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Its column of facts that an answer must state.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=NAME", help="Its column for any other field; repeat.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Its sheet, if it is a workbook.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER:NAME", help="Add a judge that uses this model.")
    ] = None,
    ci: Annotated[Literal["github", "gitlab", "none"], typer.Option(help="Which CI workflow to write.")] = "github",
) -> None:
    """Write a starter suite and a CI workflow."""
    from assay.cli.starter.init import init, language_in
    from assay.files.paths import shell_word
    from assay.records.text.figures import listing

    set_language(language_in(folder))
    started = init(
        folder,
        data=data,
        question=question,
        candidate=candidate,
        baseline=baseline,
        facts=facts,
        columns=pairs(column),
        sheet=sheet,
        model=model,
        ci=ci,
    )
    if found := started.columns:
        names = {"question": found.question, "candidate": found.candidate, "baseline": found.baseline or "-"}
        print(t("Columns: question '{question}', candidate '{candidate}', baseline '{baseline}'.", **names))
        if others := [f"{field} '{name}'" for field, name in found.others.items() if name]:
            print(t("Also read: {columns}.", columns=", ".join(others)))
        if found.note_lines:
            print(t("Left out as notes or headings: row {rows}.", rows=listing(list(map(str, found.note_lines)))))
        if repeated := found.repeated_questions():
            print(t("Asked more than once, with every row kept as a case: {questions}", questions=listing(repeated)))
        print(t("Questions: {count}. What the thresholds let through, until you edit them:", count=len(found.cases)))
    for name, meaning in started.thresholds.items():
        print(f"  {name}: {meaning}")
    if found and not (found.facts or model):
        print(t("These rules cannot tell a right answer from a wrong one. For that, add --facts COLUMN or --model."))
    if found and found.unused:
        print(t("Columns not used: {names}.", names=", ".join(found.unused)))
    for path in started.written:
        print(t("Wrote {path}", path=path))
    for path in started.kept:
        print(t("Left as it was: {path}", path=path))
    if started.to_include:
        print(t("Add this to .gitlab-ci.yml: {line}", line=f"include: [{{local: {started.to_include}}}]"))
    for note in started.notes:
        print(note)
    command = f"assay run {shell_word(folder)}" + " --allow-uncertified" * bool(model)
    print(t("Next: {command}", command=command))


def _promptfoo(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=f"For a promptfoo config: {help}", **settings)


@app.command()
def run(
    suite: SuitePath = Path(),
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: assay-report beside the suite.")] = None,
    candidate: Candidate = None,
    baseline: Baseline = None,
    profile: Profile = None,
    allow_uncertified: AllowUncertified = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Run only the first N cases.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="ID", help="Run only this case; repeat.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Run only the cases that match; repeat.")
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Run only the cases that failed in the last full run.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Run again whenever a file that the run read changes.")
    ] = False,
    judge_all: Annotated[bool, typer.Option("--judge-all", help="Judge every case; never stop early.")] = False,
    retest: Annotated[
        bool, typer.Option("--retest", "--no-cache", help="Call models again, and count that in the report.")
    ] = False,
    concurrency: Annotated[
        int | None, typer.Option("--concurrency", "-j", min=1, max=4096, help="Calls at once.")
    ] = None,
    env_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Take unset environment variables from this file.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="Stop, resumably, once model calls have cost this much.")
    ] = None,
    ray: Annotated[str | None, typer.Option(help="Run checks and judges on the Ray cluster at this address.")] = None,
    commit: Annotated[str | None, typer.Option(help="The commit under test. Default: the one checked out.")] = None,
    build: Annotated[str | None, typer.Option(help="A digest of the build under test.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
    config: Annotated[Path | None, _promptfoo("the file, in place of SUITE.", "--config", "-c")] = None,
    grader: Grader = None,
    filter_prompts: Annotated[str | None, _promptfoo("only prompts whose label matches.")] = None,
    filter_providers: Annotated[str | None, _promptfoo("only providers whose label or id matches.")] = None,
    filter_pattern: Annotated[str | None, _promptfoo("only tests whose description matches.")] = None,
    repeat: Annotated[int | None, _promptfoo("answers for each test.", min=1, max=100)] = None,
    expand_variables: Annotated[bool, _promptfoo("let a variable name another.", "--expand-variables")] = False,
) -> None:
    """Check, judge and decide: PASS, BLOCK or REVIEW. SUITE may also be a promptfoo config."""
    from dataclasses import replace

    from msgspec import structs

    from assay.runs.comparing import run_variants, withdraw
    from assay.runs.folder import DEFAULT_OUT
    from assay.runs.previous import last_run
    from assay.runs.scoring.second_core import allowing_second_core

    source, partial = config or suite, bool(limit or only or where or failed)
    if env_file:
        from dotenv import load_dotenv

        load_dotenv(env_file, encoding="utf-8-sig")

    def run_once() -> int:
        last = last_run(out or (source if source.is_dir() else source.parent) / DEFAULT_OUT, partial)
        if not partial:
            withdraw(out, source, [candidate, baseline])
        variants = open_variants(
            source,
            grader=grader,
            filter_prompts=filter_prompts,
            filter_providers=filter_providers,
            filter_pattern=filter_pattern,
            repeat=repeat,
            expand_variables=expand_variables,
        )
        for label, one in variants.items() if concurrency else ():
            variants[label] = replace(one, spec=structs.replace(one.spec, concurrency=concurrency))
        # A user's libraries may go through every loaded module, and would not expect one that loads when touched.
        if not watch and all(one.only_computes for one in variants.values()):
            defer_numpy_tools()
        with showing_progress() as progress, allowing_second_core():
            done = run_variants(
                variants,
                out=out,
                candidate=candidate,
                baseline=baseline,
                profile=profile,
                allow_uncertified=allow_uncertified,
                judge_all=judge_all,
                retest=retest,
                max_cost=max_cost,
                ray=ray,
                commit=commit,
                build=build,
                store=store,
                limit=limit,
                only=only or (),
                where=values_by_name(where),
                failed=failed,
                spend_holdout=not watch,
                progress=progress,
            )
        show_outcome(done, as_json, last)
        return done.exit_code

    if watch:
        from assay.cli import watching

        watching.watch(run_once, as_json)
    raise typer.Exit(run_once())


@app.command()
def plan(
    suite: SuitePath,
    power: Annotated[float, typer.Option(help="The wanted chance of a PASS for a good candidate.")] = 0.8,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="METRIC=VALUE", help="A metric's true value. Default: 0.95.")
    ] = None,
    changed: Annotated[float, typer.Option(help="The share of outcomes that differ from the baseline's.")] = 0.1,
    candidate: Candidate = None,
    baseline: Baseline = None,
    profile: Profile = None,
    grader: Grader = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Count calls and cost, and the groups and labels needed, before spending anything."""
    from msgspec import structs

    from assay.runs.planning.plan import plan, plan_page

    expected = numbers_by_name(expect)
    plans = {}
    for label, variant in open_variants(suite, plan_only=True, grader=grader).items():
        loaded = variant.with_predictions("candidate", candidate).with_predictions("baseline", baseline)
        plans[label] = plan(loaded, power=power, expect=expected, changed=changed, profile=profile, store=store)
    if as_json and len(plans) > 1:
        print_json({"variants": plans})
        return
    for label, found in plans.items():
        named = found if len(plans) == 1 else structs.replace(found, suite=f"{found.suite}: {label}")
        show_page(found, plan_page(named), as_json)


@app.command()
def compare(
    suite: SuitePath = Path(),
    candidate: Annotated[list[Path] | None, typer.Option(help="Saved predictions or a run's folder; repeat.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model, as NAME or PROVIDER:NAME; repeat.")] = None,
    prompt: Annotated[list[Path] | None, typer.Option(help="A prompt file; repeat.")] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Values to try for a Python candidate's parameter; repeat."),
    ] = None,
    baseline: Baseline = None,
    out: Annotated[Path | None, typer.Option(help="Holds the table and each variant's folder.")] = None,
    profile: Profile = None,
    grader: Grader = None,
    allow_uncertified: AllowUncertified = False,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Run several prompts, models, parameters or sets of predictions, and show them in one table."""
    from assay.runs import comparing

    comparing.withdraw(out, suite, [*(candidate or ()), baseline])
    variants = open_variants(suite, grader=grader)
    with showing_progress() as progress:
        done = comparing.compare(
            variants,
            candidates=candidate or (),
            models=model or (),
            prompts=prompt or (),
            parameters=swept_values(param),
            out=out,
            baseline=baseline,
            profile=profile,
            allow_uncertified=allow_uncertified,
            store=store,
            progress=progress,
        )
    show_outcome(done, as_json)
    raise typer.Exit(done.exit_code)


@app.command()
def safety(folder: Annotated[Path, typer.Argument(help="Where to write it: beside your suite.")] = Path()) -> None:
    """Write a starter safety suite, with cases in English and Chinese."""
    from assay.cli.starter.init import language_in
    from assay.cli.starter.safety import write_safety_suite

    set_language(language_in(folder))
    suite = write_safety_suite(folder)
    print(t("Wrote {file}. Follow its comments, then run:", file=suite))
    print(command_line("run", suite, "--out", folder / "safety-report"))
