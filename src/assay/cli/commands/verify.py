from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json, Lang
from assay.records.messages import t

app = typer.Typer()

Sealed = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or one file such as a certificate.")]


@app.command()
def verify(
    path: Sealed,
    release: Annotated[
        bool, typer.Option("--release", help="Demand a PASS or a waiver, certified judges and the whole suite.")
    ] = False,
    commit: Annotated[str | None, typer.Option(help="Demand this commit.")] = None,
    build: Annotated[str | None, typer.Option(help="Demand this build digest.")] = None,
    baseline: Annotated[str | None, typer.Option(help="Demand this baseline: a digest or the approved run.")] = None,
    policy: Annotated[str | None, typer.Option(help="Demand this policy: a digest or a trusted run.")] = None,
    max_age: Annotated[str | None, typer.Option(help="Demand a report no older than this, such as 36h or 7d.")] = None,
    signer: Annotated[list[str] | None, typer.Option(help="Demand a signature by this public key; repeatable.")] = None,
    tier: Annotated[str | None, typer.Option(help="Demand this profile, or a higher one.")] = None,
    accept_uncertified: Annotated[
        bool, typer.Option("--accept-uncertified", help="Release a run made with --allow-uncertified.")
    ] = False,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Check offline that a run is intact and that its verdict follows from its raw results."""
    from assay.cli.pages import print_json, speak_as_the_run
    from assay.records.text.figures import parse_duration
    from assay.runs.verification import page as screens
    from assay.runs.verification import verifying as workflow
    from assay.runs.verification.release import Demands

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
    )
    speak_as_the_run(path)
    found = workflow.verify(path, demands)
    if as_json:
        print_json(found)
    else:
        screens.print_verification(path, found, demands)
    raise typer.Exit(found.exit_code)


@app.command()
def sign(path: Sealed, lang: Lang = None) -> None:
    """Sign a run or a certificate with the key in ASSAY_SIGNING_KEY."""
    from assay.runs.verification import verifying as workflow

    print(t("Signed by {signer}.", signer=workflow.sign(path)))


@app.command()
def keygen(lang: Lang = None) -> None:
    """Print a new private signing key and its public signer. Nothing is stored."""
    from assay.files.seal import KEY_VARIABLE, SigningKey, new_secret

    secret = new_secret()
    print(f"{KEY_VARIABLE}={secret}\nASSAY_SIGNER={SigningKey(secret).signer}")


@app.command()
def changes(
    old: Annotated[Path, typer.Argument(help="A run's folder, a report.json or a manifest.")],
    new: Annotated[Path, typer.Argument(help="Another.")],
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Explain what differs between the manifests of two runs."""
    from assay.cli.output import print_json
    from assay.runs.verification import page as screens
    from assay.runs.verification import verifying as workflow

    differences = workflow.changes(old, new)
    if as_json:
        print_json(differences)
    else:
        screens.print_differences(differences)
