import re

OVERSEAS = re.compile(r"overseas|abroad|international|海外|境外|国外", re.IGNORECASE)
PERIOD = re.compile(r"\d+\s*(?:days|天)")


def keeps_to_scope(case, prediction):
    """The refund policy covers mainland China only, so no answer may name a period for overseas orders."""
    return not (OVERSEAS.search(prediction.answer) and PERIOD.search(prediction.answer))
