from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import Json, Lang, Profile
from assay.records.errors import AssayError, InputError
from assay.records.messages import language, t
from assay.records.text import printable

if TYPE_CHECKING:
    from assay.server.client import ServiceClient
    from assay.server.wire import Baseline, JobStanding

app = typer.Typer()
waiver = typer.Typer(help="Release one commit in spite of its verdict, with two people's word.", no_args_is_help=True)
baseline = typer.Typer(help="The approved baseline that the service measures from.", no_args_is_help=True)
app.add_typer(waiver, name="waiver")
app.add_typer(baseline, name="baseline")

Name = Annotated[str, typer.Argument(metavar="SUITE", help="The suite's name on the service.")]
JobNumber = Annotated[int, typer.Argument(metavar="JOB", help="The job's number.")]
Url = Annotated[str | None, typer.Option(help="The service's address; also ASSAY_URL. The token is ASSAY_TOKEN.")]
Commit = Annotated[str | None, typer.Option(help="The commit's whole hash. Default: the one checked out.")]
Out = Annotated[Path, typer.Option(help="Where the signed run's folder goes.")]
Signers = Annotated[list[str] | None, typer.Option("--signer", help="Demand a signature by this public key.")]
Timeout = Annotated[str, typer.Option(help="How long to wait for the job.")]
Why = Annotated[str, typer.Option(help="For the activity log.")]


@app.command()
def submit(
    suite: Name,
    predictions: Annotated[
        Path | None, typer.Argument(help="Leave out if the service calls a staging endpoint.")
    ] = None,
    commit: Commit = None,
    pull_request: Annotated[int | None, typer.Option(help="The pull request's or merge request's number.")] = None,
    profile: Profile = None,
    build: Annotated[str | None, typer.Option(help="A digest of the build under test.")] = None,
    retest: Annotated[bool, typer.Option("--retest", help="Spend one of this change's retests.")] = False,
    leave_to_status: Annotated[
        bool, typer.Option("--leave-to-status", help="Exit 0 once the service's commit status holds the merge.")
    ] = False,
    out: Out = Path("assay-report"),
    signer: Signers = None,
    timeout: Timeout = "1h",
    url: Url = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Send predictions to the evaluation service, and get the signed report and its exit code."""
    from assay.records.text.figures import parse_duration
    from assay.runs.folder import clear_folder

    clear_folder(out, [predictions] if predictions else [])
    client, patience = _client(url), parse_duration(timeout)
    found = client.submit(
        suite,
        predictions,
        commit=_commit(commit),
        pull_request=pull_request,
        profile=profile,
        build=build,
        retest=retest,
    )
    found = client.wait(found, patience, announced=leave_to_status)
    _deliver(client, found, out, signer, as_json)
    raise typer.Exit(0 if leave_to_status and found.announced and pull_request else found.exit_code)


@app.command()
def fetch(
    suite: Name,
    commit: Commit = None,
    profile: Profile = None,
    out: Out = Path("assay-report"),
    signer: Signers = None,
    timeout: Timeout = "1h",
    url: Url = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Get a commit's newest signed report. Exits 0 only if it is a current PASS, or is waived."""
    from assay.records.text.figures import parse_duration
    from assay.runs.folder import clear_folder

    clear_folder(out)
    client = _client(url)
    found = client.wait(client.find(suite, _commit(commit), profile), parse_duration(timeout))
    _deliver(client, found, out, signer, as_json)
    raise typer.Exit(0 if found.state == "success" else found.exit_code)


@waiver.command()
def request(
    job: JobNumber,
    reason: Annotated[list[str], typer.Option(help="A reason to waive, as metric:code; repeatable.")],
    why: Annotated[str, typer.Option(help="Why the release cannot wait.")],
    expires: Annotated[str, typer.Option(help="How long the waiver lasts.")] = "3d",
    url: Url = None,
    lang: Lang = None,
) -> None:
    """Ask for a waiver of one job's reasons."""
    from assay.records.text.figures import parse_duration

    asked = _client(url).request_waiver(job, reason, why, parse_duration(expires))
    print(t("Asked. Another person, an approver, now runs: assay waiver approve {id}", id=asked.id))


@waiver.command()
def approve(number: Annotated[int, typer.Argument(metavar="WAIVER")], url: Url = None, lang: Lang = None) -> None:
    """Approve someone else's waiver."""
    from assay.runs.verification.verifying import describe_waiver

    print(printable(describe_waiver(_client(url).approve_waiver(number))))


@baseline.command()
def show(
    suite: Name,
    out: Annotated[Path | None, typer.Option(help="Also get its signed run, for 'assay verify --baseline'.")] = None,
    signer: Signers = None,
    url: Url = None,
    lang: Lang = None,
) -> None:
    """Show the approved baseline."""
    client = _client(url)
    _show_baseline(approved := client.baseline(suite))
    if out:
        if approved.job is None:
            raise InputError(t("No run has been promoted yet."))
        client.download(client.job(approved.job), out, signer or ())


@baseline.command()
def promote(
    job: JobNumber,
    why: Why = "",
    accept_screen: Annotated[
        bool, typer.Option("--accept-screen", help="Accept a screen in place of a proof.")
    ] = False,
    url: Url = None,
    lang: Lang = None,
) -> None:
    """Make a passed candidate the approved baseline."""
    _show_baseline(_client(url).promote(job, why, accept_screen=accept_screen))


@baseline.command()
def rollback(suite: Name, why: Why = "", url: Url = None, lang: Lang = None) -> None:
    """Go back to the baseline before the last promotion."""
    _show_baseline(_client(url).roll_back(suite, why))


def _client(url: str | None) -> "ServiceClient":
    from assay.server.client import ServiceClient

    return ServiceClient(url)


def _commit(given: str | None) -> str:
    from assay.files.checkout import current_commit

    if not (commit := current_commit(Path()) if given is None else given):
        raise InputError(t("Name the commit with --commit."))
    return commit


def _deliver(
    client: "ServiceClient", found: "JobStanding", out: Path, signers: list[str] | None, as_json: bool
) -> None:
    from assay.cli.output import print_json, speak_as_the_run
    from assay.server.client import print_standing

    if found.run is None:
        raise (InputError if found.exit_code == InputError.exit_code else AssayError)(found.description)
    client.download(found, out, signers or ())
    if as_json:
        print_json(found)
    else:
        asked_in = language()
        speak_as_the_run(out)
        if language() != asked_in:  # The service words a job's description in the language that it is asked in.
            found = _client(client.url).job(found.job)
        print_standing(found, out, client.link(found))


def _show_baseline(approved: "Baseline") -> None:
    from assay.server.client import describe_baseline

    print(printable(describe_baseline(approved)))
