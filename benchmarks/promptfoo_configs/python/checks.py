def get_assert(output, context):
    return output.startswith(context["prompt"] + " ")


def short(output, context):
    return len(output) <= context["config"]["limit"]
