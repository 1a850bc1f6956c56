"""Questions from one template are searched as a group, and each still gets its own best match."""

import random

from support.files import write_rows

from assay.datasets.contamination import find_contamination

TEMPLATE = "can i return the {} that i bought at your shop in {} last week if my {} has opened the box of order {}"


def questions(count, rng):
    slots = (["lamp", "chair", "kettle"], ["leeds", "york"], ["son", "dog", "aunt"], range(60))
    return list(dict.fromkeys(TEMPLATE.format(*map(rng.choice, slots)) for _ in range(count)))


def overlaps(folder, asked, corpus, **options):
    cases = write_rows(folder / "cases.jsonl", [{"id": f"q{n}", "input": text} for n, text in enumerate(asked)])
    (folder / "corpus.txt").write_text("\n".join(corpus))
    return {one.id: one for one in find_contamination(cases, folder / "corpus.txt", **options).overlaps}


def runs_of(items, size):
    return {tuple(items[start : start + size]) for start in range(len(items) - size + 1)}


def first_best(scores):
    return round(max(scores), 3), scores.index(max(scores)) + 1


def test_each_question_gets_the_first_text_that_holds_most_of_its_ngrams(tmp_path):
    rng = random.Random(0)
    asked, corpus = questions(120, rng), [f"hello {text}" for text in questions(25, rng)]
    found = overlaps(tmp_path, asked, corpus, overlap=0.01)
    for number, question in enumerate(asked):
        grams, one = runs_of(question.split(), 8), found[f"q{number}"]
        shares = [len(grams & runs_of(text.split(), 8)) / len(grams) for text in corpus]
        assert (one.kind, one.similarity, one.line) == ("ngram", *first_best(shares))


def test_each_question_gets_its_nearest_text(tmp_path):
    rng = random.Random(1)
    asked, corpus = questions(15, rng), [text.replace("week", "month") for text in questions(40, rng)]
    found = overlaps(tmp_path, asked, corpus, overlap=1)
    theirs = [runs_of(text.replace(" ", ""), 4) for text in corpus]
    for number, question in enumerate(asked):
        ours, one = runs_of(question.replace(" ", ""), 4), found[f"q{number}"]
        scores = [len(ours & other) / len(ours | other) for other in theirs]
        assert (one.kind, one.similarity, scores[one.line - 1]) == ("near", first_best(scores)[0], max(scores))
