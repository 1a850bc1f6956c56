"""Taking keys out of predictions before they are scored or saved."""

from msgspec import structs

from assay.files.spool import Spool
from assay.records.masking import KEY_IN_REPLY, known_secrets, mask, masked
from assay.records.rows import Prediction


def without_keys(prediction: Prediction) -> Prediction:
    """Mask the keys in a prediction. If the answer itself held one, it gets an error, so that masking earns no pass."""
    clean = masked(prediction)
    if clean.error:
        return structs.replace(clean, error=mask(clean.error), raw=clean.raw and mask(clean.raw))
    if clean is not prediction and clean.answer != prediction.answer:
        return structs.replace(clean, error=KEY_IN_REPLY)
    return clean


def spool_without_keys(predictions: Spool[Prediction]) -> Spool[Prediction]:
    """Mask the keys in saved predictions. They are decoded only if they may hold one."""
    secrets = known_secrets()
    if any(b',"error":' in block or secrets.occur_in(block) for block in predictions.blocks()):
        return Spool.of(Prediction, map(without_keys, predictions))
    return predictions
