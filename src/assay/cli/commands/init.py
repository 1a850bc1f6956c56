from pathlib import Path
from typing import Annotated, Literal

import typer

from assay.cli.options import Lang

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
    sheet: Annotated[str | None, typer.Option(help="Its sheet, if it is a workbook.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER:NAME", help="Add a judge that uses this model.")
    ] = None,
    ci: Annotated[Literal["github", "gitlab", "none"], typer.Option(help="Which CI workflow to write.")] = "github",
    lang: Lang = None,
) -> None:
    """Write a starter suite and a CI workflow."""
    from assay.cli.starter import init as workflow
    from assay.cli.starter.folder import language_in
    from assay.files.paths import shell_word
    from assay.records.messages import set_language, t

    set_language(language_in(folder))
    started = workflow.init(
        folder,
        data=data,
        question=question,
        candidate=candidate,
        baseline=baseline,
        facts=facts,
        sheet=sheet,
        model=model,
        ci=ci,
    )
    if found := started.columns:
        names = {"question": found.question, "candidate": found.candidate, "baseline": found.baseline or "-"}
        print(t("Columns: question '{question}', candidate '{candidate}', baseline '{baseline}'.", **names))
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
    command = f"assay run {shell_word(folder)}" + " --allow-uncertified" * bool(model)
    print(t("Next: {command}", command=command))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a suite, for editors."""
    from assay.cli.pages import print_json
    from assay.suite.schema import suite_schema

    print_json(suite_schema())
