from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes, model_graded_qa
from inspect_ai.solver import generate


@task
def shop():
    samples = [
        Sample(id="refund", input="How long does a refund take?", target="3 days", metadata={"category": "billing"}),
        Sample(id="007", input="退款多久到账", target="3 天"),
        Sample(id="parcel", input="Where is my parcel?", target="depot"),
        Sample(id="garbled", input="Confuse the judge.", target="anything"),
        Sample(id="outage", input="Break the model.", target="anything"),
        Sample(id="cut", input="Ramble on.", target="3 days"),
    ]
    return Task(dataset=samples, solver=generate(), scorer=[includes(), model_graded_qa()], fail_on_error=False)
