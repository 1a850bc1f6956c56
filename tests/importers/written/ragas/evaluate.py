from openai import AsyncOpenAI
from ragas import EvaluationDataset, evaluate
from ragas.llms import llm_factory
from ragas.metrics import AspectCritic, ExactMatch

rows = [
    (
        "How long does a refund take?",
        "3 days, to your card.",
        "3 days, to your card.",
        ["Refunds take 3 days.", "Cards"],
    ),
    ("退款多久到账", "原路退回，3 天。", "3 天", ["退款 3 天到账。"]),
    ("Where is my parcel?", "No idea.", "At the depot.", []),
    ("Confuse the judge.", "Gibberish.", "Anything.", ['It\'s a "test".']),
]
names = ("user_input", "response", "reference", "retrieved_contexts")
dataset = EvaluationDataset.from_list([dict(zip(names, row, strict=True)) for row in rows])
critic = AspectCritic("time_limit", "Gives a time limit", llm=llm_factory("judge-1", client=AsyncOpenAI()))
scores = evaluate(dataset, [ExactMatch(), critic]).to_pandas()
dataset.to_jsonl("dataset.jsonl")
scores.to_csv("scores.csv")
scores.to_json("scores.jsonl", orient="records", lines=True)
