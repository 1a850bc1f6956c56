import os
from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Lang
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import printable

app = typer.Typer()


@app.command()
def publish(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    commit: Annotated[str, typer.Option(help="The whole hash of the commit that the report must be for.")],
    github: Annotated[str | None, typer.Option(help="OWNER/REPOSITORY. The token is GITHUB_TOKEN.")] = None,
    gitlab: Annotated[str | None, typer.Option(help="The project's number or path. The token is GITLAB_TOKEN.")] = None,
    api_url: Annotated[
        str | None, typer.Option(help="The API of your own GitHub or GitLab server; in CI, the job's own.")
    ] = None,
    pull_request: Annotated[int | None, typer.Option(help="Also keep one comment on this pull request.")] = None,
    merge_queue: Annotated[
        bool, typer.Option("--merge-queue", help="The commit is a merge queue's, and gets a pull request's status.")
    ] = False,
    name: Annotated[str, typer.Option(help="The status is called assay/NAME.")] = "gate",
    tier: Annotated[str | None, typer.Option("--profile", "--tier", help="The profile that the status is for.")] = None,
    accept_uncertified: Annotated[
        bool, typer.Option("--accept-uncertified", help="Let a run made with --allow-uncertified be a success.")
    ] = False,
    accept_screen: Annotated[
        bool, typer.Option("--accept-screen", help="Accept a screen in place of a proof.")
    ] = False,
    link: Annotated[str | None, typer.Option(help="Where the status links to.")] = None,
    lang: Lang = None,
) -> None:
    """Post a run's verdict as a commit status, without a service."""
    from assay.server.forges import GitHub, GitHubSpec, GitLab, GitLabSpec, publish_status, state_name

    if bool(github) == bool(gitlab):
        raise InputError(t("Give exactly one of --github and --gitlab."))
    # Or the token of a company's own server would go to the public one.
    api_url = api_url or os.environ.get("GITHUB_API_URL" if github else "CI_API_V4_URL")
    server = {"api_url": api_url} if api_url else {}
    status = publish_status(
        folder,
        GitHub(GitHubSpec(github, **server)) if github else GitLab(GitLabSpec(gitlab or "", **server)),
        commit=commit,
        pull_request=pull_request,
        merge_queue=merge_queue,
        name=name,
        tier=tier,
        accept_uncertified=accept_uncertified,
        accept_screen=accept_screen,
        link=link,
    )
    print(printable(f"{status.name}: {state_name(status.state)}. {status.description}"))
