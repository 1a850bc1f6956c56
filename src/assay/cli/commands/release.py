"""Commands that approve, verify and watch a release."""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json, StoreLocation, SuitePath
from assay.cli.output import open_suite, print_json, show_page, showing_progress, speak_as_the_run
from assay.records.messages import t

app = typer.Typer()


@app.command()
def freeze(
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
    to: Annotated[Path, typer.Argument(help="The baseline file to write.")] = Path("baseline.jsonl"),
    despite_verdict: Annotated[
        bool, typer.Option("--despite-verdict", help="Approve a run that did not pass.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an existing baseline.")] = False,
    accept_screen: Annotated[
        bool, typer.Option("--accept-screen", help="Accept a screen in place of a proof.")
    ] = False,
) -> None:
    """Keep a run's predictions as the approved baseline."""
    from assay.runs import freezing

    speak_as_the_run(run)
    meta = freezing.freeze(run, to, despite_verdict=despite_verdict, replace=replace, accept_screen=accept_screen)
    print(
        t(
            "Froze run {run} as {file}. Name it as the suite's 'baseline', by its path from the suite's folder.",
            run=meta.run_id,
            file=to,
        )
    )


Sealed = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or one file such as a certificate.")]


@app.command()
def verify(
    path: Sealed,
    release: Annotated[
        bool, typer.Option("--release", help="Demand a proven PASS or a waiver, certified judges and the whole suite.")
    ] = False,
    commit: Annotated[str | None, typer.Option(help="Demand this commit.")] = None,
    build: Annotated[str | None, typer.Option(help="Demand this build digest.")] = None,
    baseline: Annotated[str | None, typer.Option(help="Demand this baseline: a digest or the approved run.")] = None,
    policy: Annotated[str | None, typer.Option(help="Demand this policy: a digest or a trusted run.")] = None,
    max_age: Annotated[str | None, typer.Option(help="Demand a report no older than this, such as 36h or 7d.")] = None,
    signer: Annotated[list[str] | None, typer.Option(help="Demand a signature by this public key; repeatable.")] = None,
    tier: Annotated[
        str | None, typer.Option("--profile", "--tier", help="Demand this profile, or a higher one.")
    ] = None,
    accept_uncertified: Annotated[
        bool, typer.Option("--accept-uncertified", help="Release a run made with --allow-uncertified.")
    ] = False,
    accept_screen: Annotated[
        bool, typer.Option("--accept-screen", help="Accept a screen in place of a proof.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check offline that a run is intact and that its verdict follows from its raw results."""
    from assay.records.text.figures import parse_duration
    from assay.runs.verification.release import Demands
    from assay.runs.verification.verifying import print_verification, verify

    def digest_or_folder(given: str | None) -> str | Path | None:
        return Path(given) if given and not given.startswith("sha256:") else given

    demands = Demands(
        release=release,
        commit=commit,
        build=build,
        baseline=digest_or_folder(baseline),
        policy=digest_or_folder(policy),
        max_age=None if max_age is None else parse_duration(max_age),
        signers=signer or (),
        tier=tier,
        accept_uncertified=accept_uncertified,
        accept_screen=accept_screen,
    )
    speak_as_the_run(path)
    found = verify(path, demands)
    if as_json:
        print_json(found)
    else:
        print_verification(path, found, demands)
    raise typer.Exit(found.exit_code)


@app.command()
def sign(path: Sealed) -> None:
    """Sign a run or a certificate with the key in ASSAY_SIGNING_KEY."""
    from assay.runs.verification.verifying import sign

    print(t("Signed by {signer}.", signer=sign(path)))


@app.command()
def changes(
    old: Annotated[Path, typer.Argument(help="A run's folder, a report.json or a manifest.")],
    new: Annotated[Path, typer.Argument(help="Another.")],
    as_json: Json = False,
) -> None:
    """Explain what differs between the manifests of two runs."""
    from assay.runs.verification.verifying import changes, print_differences

    differences = changes(old, new)
    if as_json:
        print_json(differences)
    else:
        print_differences(differences)


@app.command()
def monitor(
    suite: SuitePath = Path(),
    logs: Annotated[list[Path] | None, typer.Option(help="A log file; repeatable. Default: monitor.yaml's.")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="BASELINE CANDIDATE", help="Only compare two variants' signals: a canary or a shadow."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: assay-monitor beside the suite.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Watch production traffic. Exit code 3 while an alarm stands."""
    from assay.monitoring import pages
    from assay.monitoring.monitor import monitor
    from assay.monitoring.signals import compare_variants

    loaded = open_suite(suite)
    if compare:
        signals = compare_variants(loaded, *compare, logs=logs or ())
        show_page(signals, pages.signals_page(signals), as_json)
        return
    with showing_progress() as progress:
        status = monitor(loaded, logs=logs or (), out=out, store=store, progress=progress)
    show_page(status, pages.status_page(status), as_json)
    if not as_json:
        print("\n" + t("Report: {path}", path=Path(status.folder) / "status.html"))
    raise typer.Exit(status.exit_code)
